package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ringfence/ringfence/internal/bench/peer"
	"github.com/ringfence/ringfence/internal/localpg"
	"github.com/ringfence/ringfence/internal/qdranttest"
)

func needsQdrant(side string) bool {
	return side == onQdrant || side == qdrantPeer || side == bareQdrant
}

// findQdrant leaves out the systems that need Qdrant if there is none, and says so.
func (s *Search) findQdrant() (err error) {
	if s.QdrantURL != "" || s.QdrantBin != "" || !slices.ContainsFunc(s.Systems, needsQdrant) {
		return nil
	}
	if s.QdrantBin, err = exec.LookPath("qdrant"); err == nil {
		return nil
	}
	const why = "there is no qdrant on PATH, and neither --qdrant-bin nor --qdrant-url was given"
	left := slices.DeleteFunc(slices.Clone(s.Systems), func(side string) bool { return !needsQdrant(side) })
	if s.Systems = slices.DeleteFunc(slices.Clone(s.Systems), needsQdrant); len(s.Systems) == 0 {
		return errors.New("nothing can be timed: " + why)
	}
	s.say("Left out %s: %s.", strings.Join(left, ", "), why)
	return nil
}

// startQdrant connects to the Qdrant that was named, or else to a new one that keeps its data in dir.
// Each side has its own, so that one can be rebuilt without the other.
func (s *Search) startQdrant(ctx context.Context, dir string) (q peer.Qdrant, url string, err error) {
	if url = s.QdrantURL; url == "" {
		server, err := qdranttest.New(s.QdrantBin, filepath.Join(dir, "qdrant"))
		if err != nil {
			return q, "", err
		}
		if err := server.Start(ctx); err != nil {
			return q, "", err
		}
		s.atEnd(server.Stop)
		url = server.URL
	}
	if q, err = peer.DialQdrant(url); err == nil {
		s.atEnd(q.Close)
	}
	return q, url, err
}

// keptOnQdrant holds Ringfence's collection, with the copy of its database that feeds it.
func (s *Search) keptOnQdrant() string { return filepath.Join(s.firm.Cache(), onQdrant) }

// serveOnQdrant serves the loaded database from Qdrant, and waits until the collection is optimised.
// That copy is served in place, so that it and the collection never part. Searches add only to its log.
func (s *Search) serveOnQdrant(ctx context.Context, loaded string, flags []string) (*Server, error) {
	data := filepath.Join(s.keptOnQdrant(), "data")
	_, missing := os.Stat(data)
	afresh := s.Reindex || missing != nil
	if afresh {
		if err := errors.Join(os.RemoveAll(s.keptOnQdrant()), os.MkdirAll(s.keptOnQdrant(), 0o700)); err != nil {
			return nil, err
		}
	}
	q, url, err := s.startQdrant(ctx, s.keptOnQdrant())
	if err != nil {
		return nil, err
	}
	if afresh {
		s.say("Writing Ringfence's collection.")
		if err := s.reindex(ctx, loaded, data, url); err != nil {
			return nil, fmt.Errorf("%w\nIf another version loaded %s, run again with --reload", err, loaded)
		}
	}
	server, err := s.serveSettled(ctx, loaded, data, s.postgres(), append(slices.Clone(flags), "--qdrant-url", url))
	if err != nil {
		return nil, err
	}
	s.say("Waiting for Ringfence's collection to be optimised.")
	if err := q.Settle(ctx, "ringfence-", s.Passages); err != nil {
		return nil, errors.Join(err, server.Stop())
	}
	return server, nil
}

// reindex moves a copy of the loaded database to Qdrant. The copy takes its name once that is done.
func (s *Search) reindex(ctx context.Context, loaded, data, url string) error {
	draft := data + ".draft"
	if err := copyFolder(ctx, loaded, draft); err != nil {
		return err
	}
	postgres, err := localpg.Start(ctx, draft, s.postgres())
	if err != nil {
		return err
	}
	_, err = output((&Server{binary: s.Binary}).command(ctx, "reindex", "--qdrant-url", url, "--database-url", postgres.URL()))
	if err := errors.Join(err, postgres.Stop()); err != nil {
		return err
	}
	return os.Rename(draft, data)
}
