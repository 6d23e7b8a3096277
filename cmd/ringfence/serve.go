package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/ringfence/ringfence/api"
	"github.com/ringfence/ringfence/internal/monitor"
	"github.com/ringfence/ringfence/internal/quota"
	"github.com/ringfence/ringfence/internal/server"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/answer"
	"github.com/ringfence/ringfence/retrieval/embed"
	"github.com/ringfence/ringfence/retrieval/review"
)

type serveCommand struct {
	storageFlags `group:"Database"`
	networkFlags `group:"Network"`
	monitorFlags `group:"Logs and metrics"`
	oidcFlags    `group:"Signing in"`
	webFlags     `group:"Signing in"`
	qdrantFlags  `group:"Qdrant"`

	Embedder        string                `group:"Search" default:"all-MiniLM-L6-v2" placeholder:"MODEL" help:"What makes vectors: ${default} (the default, downloaded on first use), a model folder, the URL of an OpenAI-compatible endpoint, or none for keyword search alone."`
	EmbedderModel   string                `group:"Search" placeholder:"NAME" help:"The model to ask that endpoint for."`
	EmbedderKey     string                `group:"Search" placeholder:"KEY" help:"That endpoint's API key."`
	EmbedderCeiling labels.Classification `group:"Search" placeholder:"LEVEL" help:"The highest classification that may go to the embedder: public, internal, confidential or privileged. Required for an endpoint that is not on loopback."`
	ModelURL        string                `group:"Answers" placeholder:"URL" help:"An OpenAI-compatible endpoint that writes answers. Without one, answers are quotations."`
	Model           string                `group:"Answers" placeholder:"NAME" help:"The model to ask --model-url for."`
	ModelKey        string                `group:"Answers" placeholder:"KEY" help:"The API key for --model-url."`
	ModelCeiling    labels.Classification `group:"Answers" placeholder:"LEVEL" help:"The highest classification that may go to the model. Required for an endpoint that is not on loopback."`
	ModelTimeout    time.Duration         `group:"Answers" default:"2m" help:"How long the model may be silent before its answer is given up."`
	OpenWebuiSecret string                `group:"Signing in" placeholder:"SECRET" help:"The secret with which Open WebUI signs the identities that it forwards."`

	writer *answer.Model
}

type networkFlags struct {
	Listen           string        `default:"${address}" placeholder:"ADDR" help:"Address to listen on (default: ${default}). \":PORT\" is loopback; name 0.0.0.0 for every interface."`
	TLSCert          string        `name:"tls-cert" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate and its chain. A renewed one is picked up without a restart."`
	TLSKey           string        `name:"tls-key" placeholder:"FILE" help:"The certificate's PEM private key."`
	RateLimit        uint32        `default:"50000" help:"Requests a second for each person, past which they get 429. 0 for no limit."`
	ConcurrencyLimit uint16        `default:"64" help:"Requests worked on at once for each person. More wait briefly, and then get 429. 0 for no limit."`
	ShutdownDelay    time.Duration `default:"0s" help:"How long to go on serving after SIGTERM with /readyz saying no, so that a load balancer notices."`
	ShutdownTimeout  time.Duration `default:"25s" help:"How long requests then have to finish."`
}

type monitorFlags struct {
	LogFormat     string     `default:"text" enum:"text,json" help:"How to write the log, on standard error: text or json."`
	LogLevel      slog.Level `default:"info" help:"The least that is logged: debug, info, warn or error. debug logs every request."`
	MetricsListen string     `placeholder:"ADDR" help:"Serve Prometheus metrics at /metrics on this address, such as :9420. Off by default."`
	MetricsToken  string     `placeholder:"SECRET" help:"The bearer token that a scrape must send. Required unless --metrics-listen is on loopback."`
}

const noEmbedder = "none"

func (c *serveCommand) embedder() embed.Config {
	return embed.Config{Source: c.Embedder, Model: c.EmbedderModel, APIKey: c.EmbedderKey, Progress: os.Stderr}
}

// Validate runs before anything is started.
func (c *serveCommand) Validate() (err error) {
	c.writer, err = answer.NewModel(answer.ModelConfig{URL: c.ModelURL, Name: c.Model, APIKey: c.ModelKey, Ceiling: c.ModelCeiling, Patience: c.ModelTimeout})
	switch err = cmp.Or(err, c.check(c.OIDCIssuer), c.qdrant().Check()); {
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
	watch := monitor.New(os.Stderr, c.LogFormat == "json", c.LogLevel)
	log := watch.Log
	front, err := server.Listen(server.Config{Listen: c.Listen, CertFile: c.TLSCert, KeyFile: c.TLSKey,
		MetricsListen: c.MetricsListen, MetricsToken: c.MetricsToken, Delay: c.ShutdownDelay, Drain: c.ShutdownTimeout}, watch)
	if err != nil {
		return err
	}
	defer front.Close()
	return c.use(ctx, false, func(s *storage) error {
		watch.WatchPool(s.pool)
		if err := c.trustProvider(ctx, s.directory, log); err != nil {
			return err
		}
		reviews, err := review.Open(ctx, s.pool)
		if err != nil {
			return err
		}
		index, err := c.openQdrant(ctx, s, log)
		if err != nil {
			return err
		}
		if index != nil {
			watch.Gauge("qdrant_lag_writes", "Writes that Qdrant lacks, for the tenant that is furthest behind.", index.Lag)
		}
		library := retrieval.New(s.pool, log, index)
		watch.Gauge("unconfirmed_hits", "Hits that the index has proposed and Postgres has refused.", func() float64 { return float64(library.Unconfirmed()) })
		return front.Run(ctx, server.Service{
			Handler: c.withPages(api.New(api.Services{Pool: s.pool, Directory: s.directory, Library: library, Reviews: reviews,
				Model: c.writer, OpenWebUISecret: c.OpenWebuiSecret, Log: log, Ready: front.Ready(), Stopping: front.Stopping(),
				Limits: quota.Limits{Rate: int(c.RateLimit), Concurrent: int(c.ConcurrencyLimit)}})),
			Load: func(ctx context.Context) error { return c.load(ctx, library) },
			Workers: []func(context.Context){library.Run, func(ctx context.Context) { reviews.Run(ctx, log) },
				func(ctx context.Context) { s.directory.Run(ctx, log) }},
			Then: func(ctx context.Context) error { return ready(ctx, s, front.URL) },
		})
	})
}

func (c *serveCommand) load(ctx context.Context, library *retrieval.Library) error {
	if c.Embedder == noEmbedder {
		return library.Load(ctx, nil, 0)
	}
	return library.Open(ctx, c.embedder(), cmp.Or(c.EmbedderCeiling, labels.Privileged))
}
