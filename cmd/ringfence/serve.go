package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ringfence/ringfence/api"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/answer"
	"github.com/ringfence/ringfence/retrieval/embed"
	"github.com/ringfence/ringfence/retrieval/review"
)

type serveCommand struct {
	storageFlags
	oidcFlags
	webFlags
	Listen          string                `default:"${address}" placeholder:"ADDR" help:"Address to listen on (default: ${default}). \":PORT\" is loopback; name 0.0.0.0 for every interface."`
	Embedder        string                `default:"all-MiniLM-L6-v2" placeholder:"MODEL" help:"${default} (downloaded on first use), a model folder, the URL of an OpenAI-compatible endpoint, or none."`
	EmbedderModel   string                `placeholder:"NAME" help:"The model to ask the endpoint for."`
	EmbedderKey     string                `placeholder:"KEY" help:"The endpoint's API key."`
	EmbedderCeiling labels.Classification `placeholder:"CLASSIFICATION" help:"The highest classification that may go to the embedder. Required for an endpoint that is not on loopback."`
	ModelURL        string                `placeholder:"URL" help:"An OpenAI-compatible endpoint that writes answers. Without one, answers are quotations."`
	Model           string                `placeholder:"NAME" help:"The model to ask it for."`
	ModelKey        string                `placeholder:"KEY" help:"Its API key."`
	ModelCeiling    labels.Classification `placeholder:"CLASSIFICATION" help:"The highest classification that may go to the model. Required for an endpoint that is not on loopback."`
	ModelTimeout    time.Duration         `default:"2m" help:"How long the model may be silent."`
	OpenWebuiSecret string                `placeholder:"SECRET" help:"The secret with which Open WebUI signs the identities that it forwards."`

	writer *answer.Model
}

const noEmbedder = "none"

func (c *serveCommand) embedder() embed.Config {
	return embed.Config{Source: c.Embedder, Model: c.EmbedderModel, APIKey: c.EmbedderKey, Progress: os.Stderr}
}

// Validate runs before anything is started.
func (c *serveCommand) Validate() (err error) {
	c.writer, err = answer.NewModel(answer.ModelConfig{URL: c.ModelURL, Name: c.Model, APIKey: c.ModelKey, Ceiling: c.ModelCeiling, Patience: c.ModelTimeout})
	switch err = cmp.Or(err, c.check(c.OIDCIssuer)); {
	case err != nil:
		return err
	case c.Embedder == noEmbedder:
		return nil
	case c.embedder().Remote() && c.EmbedderCeiling == 0:
		return errors.New("the embedder is not on this machine: say with --embedder-ceiling which classifications may be sent to it")
	}
	return c.embedder().Check()
}

func (c *serveCommand) Run(ctx context.Context) error {
	return c.serve(ctx, func(context.Context, *storage, string) error { return nil })
}

// serve runs the service until ctx ends. It calls ready once requests are being answered.
func (c *serveCommand) serve(ctx context.Context, ready func(ctx context.Context, s *storage, url string) error) error {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	return c.use(ctx, false, func(s *storage) error {
		host, port, err := net.SplitHostPort(c.Listen)
		if err != nil {
			return errors.New("--listen must be HOST:PORT, such as " + defaultAddress)
		}
		if err := c.trustProvider(ctx, s.directory, log); err != nil {
			return err
		}
		reviews, err := review.Open(ctx, s.pool)
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
		if err != nil {
			return err
		}
		loaded := make(chan struct{})
		library := retrieval.New(s.pool, log)
		server := &http.Server{
			Handler: c.withPages(api.New(api.Services{Pool: s.pool, Directory: s.directory, Library: library, Reviews: reviews, Model: c.writer, OpenWebUISecret: c.OpenWebuiSecret,
				Log: log, Ready: loaded})),
			ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
			ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		}
		group, running := errgroup.WithContext(ctx)
		group.Go(func() error { return server.Serve(listener) })
		group.Go(func() error { reviews.Run(running, log); return nil })
		group.Go(func() error {
			<-running.Done()
			drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), 25*time.Second)
			defer cancel()
			return errors.Join(server.Shutdown(drain), server.Close())
		})
		group.Go(func() error {
			if err := c.load(running, library); err != nil {
				return err
			}
			close(loaded)
			group.Go(func() error { library.Run(running); return nil })
			url := "http://" + listener.Addr().String()
			log.Info("ready", "url", url)
			return ready(running, s, url)
		})
		if err := group.Wait(); ctx.Err() == nil {
			return err
		}
		return nil
	})
}

func (c *serveCommand) load(ctx context.Context, library *retrieval.Library) error {
	if c.Embedder == noEmbedder {
		return library.Load(ctx, nil, 0)
	}
	return library.Open(ctx, c.embedder(), cmp.Or(c.EmbedderCeiling, labels.Privileged))
}
