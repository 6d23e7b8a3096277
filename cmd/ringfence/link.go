package main

import (
	"context"
	"fmt"
	"time"

	"github.com/ringfence/ringfence/web"
)

type linkCommand struct {
	Tenant    string        `required:"" placeholder:"NAME" help:"The person's tenant."`
	Person    string        `required:"" placeholder:"ID" help:"The person's id."`
	TTL       time.Duration `default:"1h" help:"How long the link may wait to be used; a day at most."`
	PublicURL string        `default:"http://${address}" placeholder:"URL" help:"The address at which browsers reach the pages (default: ${default})."`
	storageFlags
}

func (c *linkCommand) Run(ctx context.Context) error {
	if err := checkPublicURL(c.PublicURL); err != nil {
		return err
	}
	return c.useExisting(ctx, func(s *storage) error {
		link, err := s.directory.IssueLink(ctx, c.Tenant, c.Person, c.TTL)
		if err == nil {
			fmt.Println(web.Link(c.PublicURL, link.Secret))
		}
		return err
	})
}
