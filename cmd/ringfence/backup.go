package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/ringfence/ringfence/internal/terminal"
	"github.com/ringfence/ringfence/retrieval/backup"
)

type backupCommands struct {
	Backup    backupCommand    `cmd:"" help:"Copy everything, keys included, to one file. Works while serve runs."`
	Decisions decisionsCommand `cmd:"" help:"Write the list of erasures and walls that a restore replays. Run it often."`
	Restore   restoreCommand   `cmd:"" help:"Fill a new data folder or an empty database from a backup."`
}

// copyFlags are for commands that copy out of a deployment.
type copyFlags struct {
	File      string `arg:"" type:"path" help:"The file to write, readable by you alone, or - for standard output."`
	Overwrite bool   `help:"Replace the file if it exists, once the new one is whole."`
	encryptFlags
	storageFlags
}

func (f copyFlags) copy(ctx context.Context, write func(*storage, io.Writer) error) error {
	if err := errors.Join(f.exists(), f.checkFile()); err != nil {
		return err
	}
	fill := func(w io.Writer) error {
		return f.encrypt(w, func(w io.Writer) error {
			return f.useAsIs(ctx, true, func(s *storage) error { return write(s, w) })
		})
	}
	if f.File == "-" {
		return fill(os.Stdout)
	}
	return writeWhole(f.File, fill)
}

func (f copyFlags) checkFile() error {
	if f.File == "-" {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("standard output is a terminal; name a file")
		}
		return nil
	}
	switch old, err := os.Lstat(f.File); {
	case err != nil: // writing will say why, if it matters
		return nil
	case !old.Mode().IsRegular():
		return fmt.Errorf("%s is not an ordinary file", f.File)
	case !f.Overwrite:
		return fmt.Errorf("%s exists; choose another name, or pass --overwrite", f.File)
	}
	return nil
}

type backupCommand struct{ copyFlags }

func (c *backupCommand) Run(ctx context.Context) error {
	var taken backup.Moment
	var rows int64
	err := c.copy(ctx, func(s *storage, w io.Writer) (err error) {
		taken, rows, err = backup.Write(ctx, s.pool, w)
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Backed up %s.\n", describe(taken, rows))
	if !c.encrypts() {
		fmt.Fprintln(os.Stderr, "It is not encrypted, and holds every paper and signing key. --recipient or --passphrase encrypts it.")
	}
	return nil
}

func describe(m backup.Moment, rows int64) string {
	return fmt.Sprintf("%s as of %s (%s, schema %d)", terminal.Count(len(m.Tenants), "tenant"), m.TakenAt.Format(time.RFC3339), terminal.Count(int(rows), "row"), m.Schema)
}

type decisionsCommand struct{ copyFlags }

func (c *decisionsCommand) Run(ctx context.Context) error {
	return c.copy(ctx, func(s *storage, w io.Writer) error { return backup.WriteDecisions(ctx, s.pool, w) })
}

type restoreCommand struct {
	File          *os.File `arg:"" help:"The backup, or - for standard input."`
	Replay        string   `xor:"replay" type:"existingfile" placeholder:"FILE" help:"The newest list that \"ringfence decisions\" wrote."`
	WithoutReplay bool     `xor:"replay" help:"Replay nothing: whatever was erased, screened or revoked since the backup comes back."`
	Final         bool     `xor:"replay" help:"For a move: the deployment had stopped for good before the backup, so nothing is replayed or sealed."`
	decryptFlags
	storageFlags
}

func (c *restoreCommand) Run(ctx context.Context) error {
	source, err := c.open()
	if err != nil {
		return err
	}
	defer source.Close()
	source.Final = c.Final
	return c.useAsIs(ctx, false, func(s *storage) error {
		report, err := source.Restore(ctx, s.pool)
		if err != nil {
			return fmt.Errorf("nothing was restored: %w", err)
		}
		printReport(report, c.Final)
		return nil
	})
}

func (c *restoreCommand) open() (*backup.Source, error) {
	var decisions io.Reader
	if c.Replay != "" {
		file, err := os.Open(c.Replay)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if decisions, err = c.decrypt("the list of decisions", file); err != nil {
			return nil, err
		}
	} else if !c.WithoutReplay && !c.Final {
		return nil, errors.New(`a backup alone would reopen whatever was erased, screened or revoked after it. ` +
			`Give --replay with the newest list from "ringfence decisions" or, if there is none, --without-replay`)
	}
	plain, err := c.decrypt("the backup", c.File)
	if err != nil {
		return nil, err
	}
	return backup.Open(plain, decisions)
}

func printReport(r backup.Report, final bool) {
	fmt.Printf("Restored %s.\n", describe(r.Moment, r.Rows))
	if !r.DecisionsAt.IsZero() {
		fmt.Printf("Replayed the decisions up to %s. Any made after that must be made again.\n", r.DecisionsAt.Format(time.RFC3339))
	} else if !final {
		fmt.Println("Nothing was replayed. Before serving, make again every erasure, screen and revocation since then.")
	}
	for _, c := range r.Replayed {
		fmt.Printf("%8d  %s in %q\n", c.Events, c.Action, c.Tenant)
	}
	for _, shortfall := range r.Shortfalls {
		fmt.Printf("Not restored: %s.\n", shortfall)
	}
	if r.Strays > 0 {
		fmt.Printf("Qdrant collections of the first database: %d. Erasures stay incomplete until \"ringfence reindex --strays\" settles them.\n", r.Strays)
	}
	if !final {
		fmt.Println("What was read since the backup is not on record, so its conversations are sealed, and agents and MCP clients need new bearers to store anything.")
	}
}
