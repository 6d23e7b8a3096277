package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/client"
	"github.com/ringfence/ringfence/internal/datadir"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval"
)

// whileServing runs the service for as long as use takes.
func whileServing(t *testing.T, c serveCommand, use func(ctx context.Context, s *storage, url string) error) {
	t.Helper()
	done := errors.New("done")
	err := c.serve(t.Context(), func(ctx context.Context, s *storage, url string) error {
		if err := use(ctx, s, url); err != nil {
			return err
		}
		return done
	})
	if !errors.Is(err, done) {
		t.Fatal(err)
	}
}

func TestServeOutlastsAMissingModelAndARestart(t *testing.T) {
	service := apitest.StartEmbeddings(t)
	service.Down.Store(true)
	c := serveCommand{Listen: ":0", Embedder: service.URL,
		Data: t.TempDir(), PostgresSetting: map[string]string{"fsync": "off"}}
	var ann client.Client
	finds := func(ctx context.Context, mode string) bool {
		var found retrieval.Results
		err := ann.Do(ctx, "POST", "/v1/retrieve", retrieval.Query{Query: "laches", Mode: mode}, &found)
		return err == nil && len(found.Results) == 1
	}
	whileServing(t, c, func(ctx context.Context, s *storage, url string) (err error) {
		apitest.Equal(t, "a bare port is loopback", strings.HasPrefix(url, "http://127.0.0.1:"), true)
		second := c.Run(ctx)
		apitest.Equal(t, "a second server on the folder is refused", errors.Is(second, datadir.ErrInUse), true)
		if err := s.directory.CreateTenant(ctx, "set", "ann"); err != nil {
			return err
		}
		ann.URL = url
		if ann.Token, err = s.directory.IssueToken(ctx, token.Identity{Tenant: "set", Person: "ann"}, time.Hour); err != nil {
			return err
		}
		if err := ann.Do(ctx, "POST", "/v1/items", retrieval.NewItem{Text: "laches"}, nil); err != nil {
			return err
		}
		apitest.Equal(t, "hybrid and vector, without the model", []bool{finds(ctx, retrieval.Hybrid), finds(ctx, retrieval.Vector)}, "[true false]")
		service.Down.Store(false)
		for deadline := time.Now().Add(2 * time.Minute); !finds(ctx, retrieval.Vector); time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				return errors.New("the vectors were never filled in")
			}
		}
		return nil
	})
	whileServing(t, c, func(ctx context.Context, _ *storage, url string) error {
		ann.URL = url
		apitest.Equal(t, "the same token and vectors after a restart", finds(ctx, retrieval.Vector), true)
		return nil
	})
}

// Validate reads the flags and makes no request.
func TestAnEmbedderElsewhereNeedsACeiling(t *testing.T) {
	c := serveCommand{Embedder: "https://embeddings.invalid/v1"}
	if err := c.Validate(); err == nil || !strings.Contains(err.Error(), "--embedder-ceiling") {
		t.Errorf("got %v, want a request for a ceiling", err)
	}
	c.EmbedderCeiling = labels.Internal
	apitest.Equal(t, "with one", c.Validate(), nil)
}
