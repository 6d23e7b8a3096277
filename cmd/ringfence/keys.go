package main

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/ringfence/ringfence/internal/keyring"
)

type keysCommands struct {
	List   keysListCommand   `cmd:"" help:"List the signing keys. No secret is shown."`
	Rotate keysRotateCommand `cmd:"" help:"Sign with new keys. What the old ones signed stays good. Works while serve runs."`
	Retire keysRetireCommand `cmd:"" help:"Stop trusting a key, at once and for good. If it is the one that signs, a new one is made."`
}

type keysListCommand struct{ storageFlags }

func (c *keysListCommand) Run(ctx context.Context) error {
	return c.useExisting(ctx, func(s *storage) error {
		ring, err := keyring.Load(ctx, s.pool)
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "ID\tCREATED\tSTATE")
		for _, k := range ring {
			state := "earlier"
			if k.RetiredAt != nil {
				state = "retired " + k.RetiredAt.Format(time.RFC3339)
			} else if ring.For(k.Purpose)[0].Serial == k.Serial {
				state = "current"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", k.ID(), k.CreatedAt.Format(time.RFC3339), state)
		}
		return table.Flush()
	})
}

type keysRotateCommand struct {
	Purposes []keyring.Purpose `arg:"" optional:"" name:"purpose" enum:"token,receipt,checkpoint" help:"token, receipt or checkpoint. All three by default."`
	Retire   bool              `help:"Also retire every earlier key, as after a leak. For token keys, every token stops working."`
	storageFlags
}

func (c *keysRotateCommand) Run(ctx context.Context) error {
	if len(c.Purposes) == 0 {
		c.Purposes = keyring.Purposes
	}
	return c.alterKeys(ctx, func(ring keyring.Ring) (_ []keyring.Purpose, retire keyring.Ring, _ error) {
		if c.Retire {
			for _, p := range c.Purposes {
				retire = append(retire, ring.For(p)...)
			}
		}
		return c.Purposes, retire, nil
	})
}

type keysRetireCommand struct {
	ID string `arg:"" help:"The key's id, such as token-1."`
	storageFlags
}

func (c *keysRetireCommand) Run(ctx context.Context) error {
	return c.alterKeys(ctx, func(ring keyring.Ring) ([]keyring.Purpose, keyring.Ring, error) {
		k, found := ring.Find(c.ID)
		if !found {
			return nil, nil, fmt.Errorf(`there is no key %q; "ringfence keys list" shows them`, c.ID)
		}
		return nil, keyring.Ring{k}, nil
	})
}

func (f storageFlags) alterKeys(ctx context.Context, plan keyring.Plan) error {
	return f.useExisting(ctx, func(s *storage) error {
		change, err := s.directory.AlterKeys(ctx, plan)
		if err != nil {
			return err
		}
		if len(change.Retired)+len(change.Made) == 0 {
			fmt.Fprintln(os.Stderr, "Nothing changed: it was already retired.")
		}
		for _, id := range change.Retired {
			fmt.Println("Retired", id)
		}
		for _, id := range change.Made {
			fmt.Println("Made", id)
		}
		if change.Made != nil {
			fmt.Fprintln(os.Stderr, "Take a new backup: earlier ones lack the new keys.")
		}
		return nil
	})
}
