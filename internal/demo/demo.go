// Package demo shows Ringfence at work in a fictional set of chambers. It calls the real API, and prints
// no claim that the replies do not bear out.
package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/google/uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/refusal"
)

const tokenLife = 24 * time.Hour

// Run plays the scenes against the server at url. Each run has a tenant of its own, so nothing that was
// done to an earlier one can change it, and nothing is deleted.
func Run(ctx context.Context, out io.Writer, directory *compartments.Directory, url string) error {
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
	s.invite()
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

func (s *stage) invite() {
	s.print(fmt.Sprintf(`
The server is still running at %[1]s, and Ctrl-C stops it. This run's tenant
is %[2]q, and %[1]s/openapi.json lists the routes. To search as %[3]s:

curl -sS %[1]s/v1/retrieve \
  -H 'Authorization: Bearer %[4]s' \
  -H 'Content-Type: application/json' \
  -d '{"query": "deliberate concealment", "limit": 2}'

`, s.url, s.tenant, ann.name, s.as(ann).Token))
}
