package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	reviewer = "reviewer"
	// Each matter has a team and documents. Of every ten events, nine are retrievals and one stores a turn.
	reviewTeam      = 4
	reviewDocuments = 400
	reviewResults   = 10
	reviewRuns      = 3
)

// Review times a report on one matter over the whole of a large audit log.
type Review struct {
	Setup
	Events, Matters int
	Reload          bool
}

// ReviewRow is the median time of one kind of request.
type ReviewRow struct {
	Operation string  `json:"operation"`
	Events    int     `json:"events"`
	Seconds   float64 `json:"seconds"`
}

// Cells returns the row's columns.
func (r ReviewRow) Cells() []Cell {
	return []Cell{{"operation", r.Operation}, {"events", fmt.Sprint(r.Events)}, {"seconds", figure("%.2f", r.Seconds)}}
}

// Run loads the log, unless it is cached, and times each request.
func (r Review) Run(ctx context.Context) (rows []ReviewRow, err error) {
	if r.Matters < 1 || r.Events < 10*r.Matters {
		return nil, errors.New("--matters must be positive, and --events at least ten times as many")
	}
	scratch, err := r.Scratch(ctx)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	kept := filepath.Join(r.Cache, fmt.Sprintf("review-%d-%d", r.Events, r.Matters))
	postgres, flags := postgresFor("", r.Events*800), []string{"--embedder", "none"}
	if err := r.keepLoaded(ctx, kept, r.Reload, postgres, flags, func(s *Server) error { return r.fill(ctx, s) }); err != nil {
		return nil, err
	}
	server, err := r.serveCopy(ctx, kept, filepath.Join(scratch, "data"), postgres, flags)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	as, err := server.As(ctx, reviewer)
	if err != nil {
		return nil, err
	}
	about := "?compartment=" + matterID(0)
	var report struct {
		Summary struct {
			Held        bool
			Disclosures int
		}
	}
	if err := as.Do(ctx, http.MethodGet, "/v1/reviews/report"+about, nil, &report); err != nil {
		return nil, err
	}
	if !report.Summary.Held || report.Summary.Disclosures < r.Events/r.Matters {
		return nil, fmt.Errorf("the report is not that of the log which was loaded: %+v", report.Summary)
	}
	r.say("The report covers %d disclosures", report.Summary.Disclosures)
	for _, request := range [][3]string{
		{"report as JSON", http.MethodGet, "/v1/reviews/report" + about},
		{"report as HTML", http.MethodGet, "/v1/reviews/report.html" + about},
		{"first page of exposure", http.MethodGet, "/v1/reviews/exposure" + about},
		{"check every label", http.MethodGet, "/v1/reviews/labels"},
		{"verify the whole log", http.MethodPost, "/v1/audit/verify"},
	} {
		r.say("Timing: %s", request[0])
		var latencies []time.Duration
		for range reviewRuns {
			began := time.Now()
			if err := as.Do(ctx, request[1], request[2], nil, nil); err != nil {
				return nil, err
			}
			latencies = append(latencies, time.Since(began))
		}
		rows = append(rows, ReviewRow{request[0], r.Events, summarise(latencies, 1).P50 / 1000})
	}
	return rows, nil
}

// fill makes the people, the documents and one turn for each matter through the API, and the rest in SQL.
func (r Review) fill(ctx context.Context, server *Server) error {
	r.say("Loading %d documents and %d events", r.Matters*reviewDocuments, r.Events)
	admin, err := server.CreateTenant(ctx)
	if err != nil {
		return err
	}
	var people [askers]Client
	for i := range people {
		if people[i], err = server.Enrol(ctx, admin, asker(i)); err != nil {
			return err
		}
	}
	if err := openMatters(ctx, admin, r.Matters); err != nil {
		return err
	}
	for m := range r.Matters {
		for k := range reviewTeam {
			if err := clearFor(ctx, admin, asker((m+k)%askers), m); err != nil {
				return err
			}
		}
		if err := fileMatter(ctx, people[m%askers], m); err != nil {
			return err
		}
	}
	as, err := server.Enrol(ctx, admin, reviewer, reviewer)
	if err != nil {
		return err
	}
	conn, err := server.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, multiplyEvents, pgx.QueryExecModeSimpleProtocol, pgx.NamedArgs{
		"events": r.Events, "matters": r.Matters, "team": reviewTeam, "documents": reviewDocuments, "results": reviewResults}); err != nil {
		return err
	}
	began := time.Now()
	err = as.Do(ctx, http.MethodGet, "/v1/audit/checkpoint", nil, nil)
	r.say("Numbered and hashed them in %.1f s", time.Since(began).Seconds())
	return err
}

func fileMatter(ctx context.Context, as Client, m int) error {
	items := make([]Object, reviewDocuments)
	for n := range items {
		items[n] = Object{"text": fmt.Sprint("Letter ", n), "label": Object{"compartment": matterID(m)}}
	}
	documents, err := as.AddItems(ctx, items)
	if err != nil {
		return err
	}
	var made struct{ ID string }
	if err := as.Do(ctx, http.MethodPost, "/v1/conversations", Object{}, &made); err != nil {
		return err
	}
	return as.Do(ctx, http.MethodPost, turnsPath(made.ID), Object{"question": "Was notice given?", "answer": "Yes.", "sources": documents[:1]}, nil)
}

// The matters take turns, ten events at a time. Each new turn copies its matter's, with other sources.
// A matter's documents were stored in one batch, so their seqs run on from that turn's source.
const multiplyEvents = `
	create temporary table matters as
		select row_number() over (order by t.seq) - 1 m, t.tenant, t.author, t.fixed, t.wall, t.sources[1] first, d.wall filed,
			array(select id from items where seq >= d.seq and seq < d.seq + @documents order by seq) documents,
			array(select person from ties where kind = 'clearance' and target = w.definition::jsonb #>> '{compartments,0}') team
		from items t join items d on d.seq = t.sources[1] join walls w on w.id = d.wall;
	create temporary table plan as
		select n, n / 10 % @matters::int m, floor(random() * (@documents::int - @results::int))::int skip, gen_random_uuid() id, gen_random_uuid() conversation,
			case when n % 10 = 9 then nextval('item_seq') end seq, now() + n * interval '1 microsecond' as at
		from generate_series(0, @events::int - 1) n;
	insert into conversations (id, tenant, asker, created_at) select conversation, tenant, author, at from plan join matters using (m) where seq is not null;
	insert into items (seq, id, tenant, kind, author, created_at, fixed, wall, rev, content_rev, sources, conversation, position)
		select seq, id, tenant, 'turn', author, at, fixed, wall, 1, 1, array(select first + skip + k from generate_series(0, @results::int - 1) k), conversation, 0
		from plan join matters using (m) where seq is not null order by seq;
	insert into derivations select s, seq from items, unnest(sources) s where seq >= (select min(seq) from plan) order by 1, 2;
	insert into events (tenant, at, epoch, person, action, outcome, compartment, items, walls, detail)
		select tenant, at, (select epoch from heads), case when seq is null then team[1 + n % @team::int] else author end,
			case when seq is null then 'retrieve' else 'turn.add' end, 'disclosed', '',
			case when seq is null then documents[skip + 1 : skip + @results::int] else array[id] end,
			case when seq is null then array_fill(filed, array[@results::int]) else array[wall] end,
			case when seq is null then format('{"conversation":"%s"}', conversation)
				else format('{"fixed":"%s","sources":%s,"conversation":"%s"}', fixed, to_json(documents[skip + 1 : skip + @results::int]), conversation) end
		from plan join matters using (m) order by n`
