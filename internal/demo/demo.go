// Package demo shows Ringfence at work in a fictional set of chambers. It calls the real API, and prints
// no claim that the replies do not bear out.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/web"
)

const tokenLife = 24 * time.Hour

// Run plays the scenes against the server at url. Each run has a tenant of its own, so nothing that was
// done to an earlier one can change it, and nothing is deleted.
func Run(ctx context.Context, out io.Writer, directory *compartments.Directory, url string, pages *web.Pages) error {
	tenant, err := newTenant(ctx, directory)
	if err != nil {
		return err
	}
	s := &stage{ctx: ctx, out: out, directory: directory, url: url, tenant: tenant, tokens: map[person]string{}, papers: map[*paper]uuid.UUID{}}
	s.print("\n")
	s.seed()
	for i, scene := range scenes {
		s.print(fmt.Sprintf("\n%d. %s\n\n", i+1, scene.title))
		scene.play(s)
	}
	s.invite(pages)
	if s.err != nil {
		return fmt.Errorf("the demo stopped: %w", s.err)
	}
	return nil
}

func newTenant(ctx context.Context, directory *compartments.Directory) (string, error) {
	for name, n := "demo", 2; ; name, n = fmt.Sprintf("demo-%d", n), n+1 {
		err := directory.CreateTenant(ctx, name, clerk.id)
		if refused := refusal.As(err); refused == nil || refused.Kind != refusal.Conflict {
			return name, err
		}
	}
}

// invite prints a first API call, and a link to the pages, on which whoever uses it can become any of the cast.
func (s *stage) invite(pages *web.Pages) {
	var cast []compartments.Named
	for _, p := range []person{ann, bob, cara, clerk} {
		cast = append(cast, compartments.Named{ID: p.id, Name: p.name})
	}
	pages.OfferSwitch(s.tenant, cast)
	link, err := s.directory.IssueLink(s.ctx, s.tenant, ann.id, tokenLife)
	s.err = cmp.Or(s.err, err)
	s.print(fmt.Sprintf(`
The server is still running at %[1]s, and Ctrl-C stops it. This run's tenant
is %[2]q, and %[1]s/openapi.json lists the routes. To search as %[3]s:

curl -sS %[1]s/v1/retrieve \
  -H 'Authorization: Bearer %[4]s' \
  -H 'Content-Type: application/json' \
  -d '{"query": "deliberate concealment", "limit": 2}'

Open this link, which works once, to see the pages as each of these people:

%[5]s

`, s.url, s.tenant, ann.name, s.as(ann).Token, web.Link(s.url, link.Secret)))
}
