package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/ringfence/ringfence/compartments/token"
)

type tenantCreateCommand struct {
	Name  string `arg:"" help:"The tenant's name."`
	Admin string `required:"" placeholder:"PERSON" help:"Id of its first admin."`
	storageFlags
}

func (c *tenantCreateCommand) Run(ctx context.Context) error {
	return c.use(ctx, true, func(s *storage) error {
		if err := s.directory.CreateTenant(ctx, c.Name, c.Admin); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Created tenant %q with admin %q. \"ringfence token\" gives them a token.\n", c.Name, c.Admin)
		return nil
	})
}

type tokenCommand struct {
	Tenant string        `required:"" placeholder:"NAME" help:"The person's tenant."`
	Person string        `required:"" placeholder:"ID" help:"The person's id."`
	Agent  string        `placeholder:"ID" help:"An agent that is to hold the token and act for the person."`
	TTL    time.Duration `default:"24h" help:"How long the token lasts."`
	storageFlags
}

func (c *tokenCommand) Run(ctx context.Context) error {
	return c.useExisting(ctx, func(s *storage) error {
		bearer, err := s.directory.IssueToken(ctx, token.Identity{Tenant: c.Tenant, Person: c.Person, Agent: c.Agent}, c.TTL)
		if err == nil {
			fmt.Println(bearer)
		}
		return err
	})
}
