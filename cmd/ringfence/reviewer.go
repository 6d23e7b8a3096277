package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/textfile"
	"github.com/ringfence/ringfence/retrieval/review"
)

type reviewerCommands struct {
	Review reviewCommand `cmd:"" help:"Report who could read a compartment or an item, and who was shown it."`
	Audit  struct {
		Key        auditKeyCommand        `cmd:"" help:"Print the public keys that verify checkpoints, newest first."`
		Checkpoint auditCheckpointCommand `cmd:"" help:"Print a signed checkpoint of the log, to keep somewhere else."`
		Export     auditExportCommand     `cmd:"" help:"Write the log out as JSON Lines."`
		Verify     auditVerifyCommand     `cmd:"" help:"Check an export, offline."`
		Labels     auditLabelsCommand     `cmd:"" help:"Work out every stored label again, and fail if one disagrees."`
	} `cmd:"" help:"Export and verify the audit log."`
}

// saveFlags are for commands that download a file.
type saveFlags struct {
	remoteFlags
	Out string `short:"o" type:"path" placeholder:"FILE" help:"Write to this file, readable by you alone, instead of standard output."`
}

// save leaves a file only if all of it arrived.
func (f saveFlags) save(ctx context.Context, path string) error {
	if f.Out == "" || f.Out == "-" {
		return printable(f.client().Do(ctx, http.MethodGet, path, nil, os.Stdout))
	}
	return printable(writeWhole(f.Out, func(w io.Writer) error { return f.client().Do(ctx, http.MethodGet, path, nil, w) }))
}

type reviewCommand struct {
	saveFlags
	Compartment string `placeholder:"ID" help:"The matter or client to review."`
	Item        string `placeholder:"ID" help:"Trace this item, its versions and all that was made from them."`
	From        string `placeholder:"DATE" help:"The first day, such as 2026-01-31, or an RFC 3339 time."`
	Until       string `placeholder:"DATE" help:"The last day, or the RFC 3339 time at which the period ends."`
	Format      string `enum:"json,csv,html," default:"" placeholder:"NAME" help:"json, csv or html. By default, what --out ends in, or json."`
	ForClient   bool   `help:"Make the version for the former client, which names no other client or matter."`
	VerifyLog   bool   `help:"Also hash the whole log again, and say in the report whether it is intact."`
}

func (c *reviewCommand) Run(ctx context.Context) error {
	extension := filepath.Ext(c.Out)
	if c.Format != "" {
		extension = "." + c.Format
	}
	switch extension = strings.ToLower(extension); extension {
	case ".csv", ".html":
	case ".json", "":
		extension = ""
	default:
		return errors.New("--out must end in .json, .csv or .html, unless --format is given; for a PDF, print the HTML")
	}
	query := url.Values{"compartment": {c.Compartment}, "item": {c.Item}, "from": {c.From}, "until": {c.Until},
		"for_client": {strconv.FormatBool(c.ForClient)}, "verify_log": {strconv.FormatBool(c.VerifyLog)}}
	return c.save(ctx, "/v1/reviews/report"+extension+"?"+query.Encode())
}

func (f remoteFlags) printCheckpoint(ctx context.Context, part func(audit.Checkpoint) string) error {
	var checkpoint audit.Checkpoint
	if err := f.client().Do(ctx, http.MethodGet, "/v1/audit/checkpoint", nil, &checkpoint); err != nil {
		return printable(err)
	}
	_, err := fmt.Print(part(checkpoint))
	return err
}

type auditKeyCommand struct{ remoteFlags }

func (c *auditKeyCommand) Run(ctx context.Context) error {
	return c.printCheckpoint(ctx, func(c audit.Checkpoint) string {
		if c.Keys == nil { // a server that cannot rotate keys
			return c.Key + "\n"
		}
		return strings.Join(c.Keys, "\n") + "\n"
	})
}

type auditCheckpointCommand struct{ remoteFlags }

func (c *auditCheckpointCommand) Run(ctx context.Context) error {
	return c.printCheckpoint(ctx, func(c audit.Checkpoint) string { return c.Note })
}

type auditExportCommand struct{ saveFlags }

func (c *auditExportCommand) Run(ctx context.Context) error { return c.save(ctx, "/v1/audit/export") }

type auditVerifyCommand struct {
	Export        *os.File `arg:"" help:"The export, or - for standard input."`
	Key           []string `required:"" sep:"none" placeholder:"KEY" help:"Keys that you trust, as \"ringfence audit key\" printed them, or a file of them; may be repeated."`
	Checkpoint    string   `type:"existingfile" placeholder:"FILE" help:"An earlier checkpoint that you kept."`
	AllowWithheld bool     `help:"Accept entries that are there only as hashes, as in a screened reviewer's export."`
}

// keys takes a value for a file's name unless it has the form of a key, ORIGIN+ID+KEY, and no such file exists.
func (c *auditVerifyCommand) keys() (keys []string, err error) {
	for _, given := range c.Key {
		if held, err := textfile.Read(given); err == nil {
			given = string(held)
		} else if strings.Count(given, "+") < 2 {
			return nil, fmt.Errorf("--key is neither a key nor a file that can be read: %w", err)
		}
		keys = append(keys, strings.Fields(given)...)
	}
	if len(keys) == 0 {
		return nil, errors.New("--key holds no key")
	}
	return keys, nil
}

func (c *auditVerifyCommand) Run() error {
	keys, err := c.keys()
	if err != nil {
		return err
	}
	var earlier *audit.Checkpoint
	if c.Checkpoint != "" {
		signed, err := textfile.Read(c.Checkpoint)
		if err != nil {
			return err
		}
		opened, err := audit.OpenCheckpoint(string(signed), keys...)
		if err != nil {
			return printable(fmt.Errorf("the earlier checkpoint %w", err))
		}
		earlier = &opened
	}
	verdict, err := audit.Verify(textfile.Reader(c.Export), earlier, keys...)
	switch {
	case err != nil:
		return err
	case !verdict.Verified:
		return printable(errors.New(verdict.Problem))
	case verdict.Withheld > 0 && !c.AllowWithheld:
		return fmt.Errorf("%d entries are withheld, and could say anything; get an export from a reviewer with no screens, or pass --allow-withheld", verdict.Withheld)
	}
	now := verdict.Checkpoint
	fmt.Printf("Verified %d entries of %s (%d withheld), signed at %s.\n", now.Size, now.Origin, verdict.Withheld, now.At.Format(time.RFC3339))
	if earlier == nil {
		fmt.Println("Without --checkpoint, a log that was rewritten and signed again would pass too.")
	} else {
		fmt.Printf("The first %d are unchanged since %s.\n", earlier.Size, earlier.At.Format(time.RFC3339))
	}
	return nil
}

type auditLabelsCommand struct {
	remoteFlags
	Compartment string `placeholder:"ID" help:"Check only items that are, or ever were, in this compartment."`
}

func (c *auditLabelsCommand) Run(ctx context.Context) error {
	var check review.LabelCheck
	if err := c.client().Do(ctx, http.MethodGet, "/v1/reviews/labels?compartment="+url.QueryEscape(c.Compartment), nil, &check); err != nil {
		return printable(err)
	}
	for _, d := range check.Disagreements {
		fmt.Printf("%s %q\n", d.ItemID, d.Faults)
	}
	if n := len(check.Disagreements); n > 0 {
		return fmt.Errorf("%d of %d labels disagree with the log", n, check.Checked)
	}
	fmt.Printf("All %d labels agree with the log.\n", check.Checked)
	return nil
}
