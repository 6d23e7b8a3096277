package main

import (
	"context"
	"os"

	"github.com/ringfence/ringfence/internal/bench"
	"github.com/ringfence/ringfence/internal/bench/peer"
)

type searchCommand struct {
	Passages int      `default:"200000" help:"Size of the corpus. Past 50,000, passages are recombined from real ones."`
	Seed     uint64   `default:"1" help:"Chooses the recombination, the matters and the clearances."`
	Mode     []string `default:"vector" enum:"vector,keyword,hybrid" help:"One or more of ${enum}."`
	System   []string `default:"ringfence,peer,ringfence-qdrant,qdrant-peer,qdrant-bare" enum:"ringfence,peer,ringfence-qdrant,qdrant-peer,qdrant-bare" help:"The sides to load and time, from ${enum}. The one called peer is pgvector."`
	Rounds   int      `default:"3" help:"How often each row is timed, in turn with the other sides. The median counts."`
	Plot     string   `type:"path" placeholder:"FILE.svg" help:"Draw the ratios in this file."`

	PeerBin        string `type:"path" placeholder:"DIR" help:"Binaries of a Postgres with pgvector 0.8, which every side uses. By default an installed one is found."`
	M              int    `name:"hnsw-m" default:"32" help:"Both peers' HNSW links for each node. pgvector's own 16, with an effort of 64, builds about three times as fast and needs a far wider search for recall 0.99."`
	EFConstruction int    `name:"hnsw-ef-construction" default:"128" help:"Both peers' HNSW effort when building."`

	QdrantBin string `type:"existingfile" xor:"qdrant" help:"The Qdrant program, which is run on loopback with its storage in the cache. By default, a qdrant on PATH."`
	QdrantURL string `placeholder:"URL" xor:"qdrant" help:"Instead, the gRPC address of a spare Qdrant that asks for no key. The collections are left on it."`
	Reindex   bool   `help:"Build Ringfence's collection in Qdrant afresh, from the database already loaded."`

	Timed  timedFlags  `embed:""`
	Shared sharedFlags `embed:""`
}

func (c *searchCommand) Run(ctx context.Context) error {
	rows, err := bench.Search{
		Setup: c.Shared.setup(), Corpus: c.Timed.Corpus, Passages: c.Passages, Seed: c.Seed, Modes: c.Mode, Systems: c.System,
		Clients: c.Timed.Clients, Duration: c.Timed.Duration, Rounds: c.Rounds, Reload: c.Timed.Reload, LoadOnly: c.Timed.LoadOnly,
		QdrantBin: c.QdrantBin, QdrantURL: c.QdrantURL, Reindex: c.Reindex,
		PeerBin: c.PeerBin, Graph: peer.Graph{M: c.M, EFConstruction: c.EFConstruction},
	}.Run(ctx)
	if err != nil {
		return err
	}
	if err := bench.Report(os.Stdout, rows, c.Shared.JSON); err != nil {
		return err
	}
	if !c.Shared.JSON {
		bench.ReportCosts(os.Stdout, rows)
		if err := bench.ReportQdrant(os.Stdout, rows); err != nil {
			return err
		}
	}
	if c.Plot == "" {
		return nil
	}
	svg, err := bench.Plot(rows)
	if err != nil {
		return err
	}
	return os.WriteFile(c.Plot, svg, 0o644)
}
