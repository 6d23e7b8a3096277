package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"text/tabwriter"
	"time"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/compartments/token"
)

type oidcFlags struct {
	OIDCIssuer      string   `name:"oidc-issuer" placeholder:"URL" help:"Accept tokens from this OpenID Connect provider."`
	OIDCAudience    []string `name:"oidc-audience" placeholder:"NAME" help:"The audience of the provider's tokens for this server."`
	OIDCTenant      string   `name:"oidc-tenant" placeholder:"NAME" help:"The tenant that the provider's people belong to."`
	OIDCPersonClaim string   `name:"oidc-person-claim" default:"sub" placeholder:"CLAIM" help:"The claim that holds a person's id (default: ${default}). email counts only if verified."`
	OIDCAlgorithms  []string `name:"oidc-algorithms" default:"RS256,ES256" placeholder:"ALG" help:"The algorithms that the provider may sign with (default: ${default})."`
}

// trustProvider makes the directory accept the provider's tokens, if there is one. It does not wait for the provider.
func (f oidcFlags) trustProvider(ctx context.Context, d *compartments.Directory, log *slog.Logger) error {
	if f.OIDCIssuer == "" {
		if f.OIDCTenant != "" || len(f.OIDCAudience) > 0 {
			return errors.New("--oidc-audience and --oidc-tenant need --oidc-issuer")
		}
		return nil
	}
	provider, err := token.NewProvider(token.ProviderConfig{Issuer: f.OIDCIssuer, Audiences: f.OIDCAudience, Tenant: f.OIDCTenant,
		PersonClaim: f.OIDCPersonClaim, Algorithms: f.OIDCAlgorithms}, log)
	if err != nil {
		return err
	}
	d.Trust(provider)
	go func() { _, _ = provider.Discover(ctx) }() // logs a wrong address now, and not at the first sign-in
	return nil
}

type credentialCommands struct {
	Credential struct {
		Create credentialCreateCommand `cmd:"" help:"Make a service credential, and print its secret."`
		List   credentialListCommand   `cmd:"" help:"List a tenant's service credentials and sessions."`
		Revoke credentialRevokeCommand `cmd:"" help:"End a service credential or a session, at once on every instance."`
	} `cmd:"" help:"Keep long-lived credentials for front ends, loaders and other services."`
}

type credentialCreateCommand struct {
	Name   string        `arg:"" help:"What it is for."`
	Tenant string        `required:"" placeholder:"NAME" help:"The person's tenant."`
	Person string        `required:"" placeholder:"ID" help:"The person that it speaks for."`
	Agent  string        `placeholder:"ID" help:"An agent that is to hold it and act for the person."`
	TTL    time.Duration `help:"How long it lasts. By default, until it is revoked."`
	storageFlags
}

func (c *credentialCreateCommand) Run(ctx context.Context) error {
	wanted := compartments.NewCredential{Name: c.Name}
	if c.TTL != 0 {
		wanted.ExpiresAt = new(time.Now().Add(c.TTL))
	}
	return c.useExisting(ctx, func(s *storage) error {
		made, err := s.directory.IssueCredential(ctx, token.Identity{Tenant: c.Tenant, Person: c.Person, Agent: c.Agent}, wanted)
		if err == nil {
			fmt.Fprintf(os.Stderr, "Made credential %s. Its secret is shown only this once.\n", made.ID)
			fmt.Println(made.Secret)
		}
		return err
	})
}

type credentialListCommand struct {
	Tenant string `required:"" placeholder:"NAME" help:"The tenant."`
	Person string `placeholder:"ID" help:"Only this person's."`
	storageFlags
}

func (c *credentialListCommand) Run(ctx context.Context) error {
	when := func(t *time.Time) string {
		if t == nil {
			return "-"
		}
		return t.UTC().Format(time.RFC3339)
	}
	return c.useExisting(ctx, func(s *storage) error {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "ID\tKIND\tPERSON\tAGENT\tCREATED\tEXPIRES\tREVOKED\tNAME")
		for filter := (compartments.CredentialFilter{Person: c.Person}); ; {
			page, err := s.directory.Credentials(ctx, c.Tenant, filter)
			if err != nil {
				return err
			}
			for _, k := range page.Items {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%q\n", k.ID, k.Kind, k.Person, k.Agent, when(&k.CreatedAt), when(k.ExpiresAt), when(k.RevokedAt), k.Name)
			}
			if page.NextCursor == nil {
				return table.Flush()
			}
			filter.Cursor = *page.NextCursor
		}
	})
}

type credentialRevokeCommand struct {
	ID     string `arg:"" help:"The credential's id."`
	Tenant string `required:"" placeholder:"NAME" help:"Its tenant."`
	storageFlags
}

func (c *credentialRevokeCommand) Run(ctx context.Context) error {
	return c.useExisting(ctx, func(s *storage) error { return s.directory.RevokeCredential(ctx, c.Tenant, c.ID) })
}
