package bench

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5"
)

const (
	threadTurns     = 10 // in each conversation
	matterDocuments = 100
	threadSources   = 4 // that each turn adds
)

// store is a server in which each asker has a matter, with conversations about it.
type store struct {
	turns, descendants int

	admin  Client
	people [askers]Client
	// patterns has one turn for each asker, stored through the API. The rest are copies of these.
	patterns [askers]string
	// source is know-how that some conversations began with. descendant is the last turn of the first of them.
	source, descendant string
}

func (s *store) fill(ctx context.Context, server *Server) (err error) {
	if s.admin, err = server.CreateTenant(ctx); err != nil {
		return err
	}
	if err := openMatters(ctx, s.admin, askers); err != nil {
		return err
	}
	for i := range s.people {
		if err := s.enrol(ctx, server, i); err != nil {
			return err
		}
	}
	// Its label adds nothing to a turn's, so the copies that draw on it have their pattern's wall too.
	guide, err := s.admin.AddItems(ctx, []Object{{"text": "A guide to relief.", "label": Object{"classification": "internal", "owners": []string{"everyone"}}}})
	if err != nil {
		return err
	}
	s.source = guide[0]
	if err := s.multiply(ctx, server); err != nil {
		return err
	}
	// This returns once the index holds every turn.
	if err := s.admin.Do(ctx, http.MethodGet, "/v1/index", nil, nil); err != nil {
		return err
	}
	return server.settle(ctx)
}

func (s *store) enrol(ctx context.Context, server *Server, i int) (err error) {
	if s.people[i], err = server.Enrol(ctx, s.admin, asker(i)); err != nil {
		return err
	}
	if err := clearFor(ctx, s.admin, asker(i), i); err != nil {
		return err
	}
	items := make([]Object, matterDocuments)
	for n := range items {
		items[n] = Object{"title": fmt.Sprint("Letter ", n), "text": fmt.Sprintf("Letter %d on the forfeiture of the lease.", n), "label": Object{"compartment": matterID(i)}}
	}
	documents, err := s.people[i].AddItems(ctx, items)
	if err != nil {
		return err
	}
	var made struct{ ID string }
	if err := s.people[i].Do(ctx, http.MethodPost, "/v1/conversations", Object{"shared": i%2 == 0}, &made); err != nil {
		return err
	}
	answer := strings.Repeat("The landlord accepted rent with knowledge of the breach, and so may have waived the right to forfeit. ", 5)
	err = s.people[i].Do(ctx, http.MethodPost, turnsPath(made.ID), turn{"Was the breach waived?", answer, documents[:threadSources], documents[:1]}, &made)
	s.patterns[i] = made.ID
	return err
}

// multiply writes the turns in SQL, since a million requests would take most of an hour. The rows are those
// that the API would have written, without audit events. The source's conversations are spread evenly among the rest.
func (s *store) multiply(ctx context.Context, server *Server) error {
	conn, err := server.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, multiplyTurns, pgx.QueryExecModeSimpleProtocol, pgx.NamedArgs{
		"patterns": "{" + strings.Join(s.patterns[:], ",") + "}", "source": s.source, "askers": askers, "length": threadTurns, "added": threadSources,
		"threads": s.turns / threadTurns, "deriving": s.descendants / threadTurns, "documents": matterDocuments})
	if err != nil {
		return err
	}
	return conn.QueryRow(ctx, `select id::text from items where position = $1 order by seq limit 1`, threadTurns-1).Scan(&s.descendant)
}

// An asker's documents were stored in one batch, so their seqs run on from their pattern's first source.
const multiplyTurns = `
	set local jit = off;
	update heads set rev = rev + 1;
	create temporary table threads as
		select n, gen_random_uuid() id, p.seq pattern, p.tenant, p.author, p.fixed, p.wall, c.shared, p.sources[1] documents,
			(select max(seq) + 1 from items) + n * @length first,
			case when n::bigint * @deriving % @threads < @deriving then (select seq from items where id = @source) end source
		from generate_series(0, @threads - 1) n join items p on p.id = (@patterns::uuid[])[n % @askers + 1]
			join conversations c on c.id = p.conversation order by n;
	insert into conversations (id, tenant, asker, created_at, shared) select id, tenant, author, clock_timestamp(), shared from threads;
	insert into items (seq, id, tenant, kind, author, created_at, fixed, wall, rev, content_rev, sources, previous, conversation, position)
		select first + at, gen_random_uuid(), tenant, 'turn', author, clock_timestamp(), fixed, wall, (select rev from heads), (select rev from heads),
			array(select documents + (n + at * @added + k) % @documents from generate_series(1, @added) k)
				|| case when at = 0 and source is not null then array[source] end,
			case when at > 0 then first + at - 1 end, id, at
		from threads, generate_series(0, @length - 1) at order by 1;
	insert into derivations select s, seq from items, unnest(sources || previous) s
		where seq >= (select min(first) from threads) and s is not null order by 1, 2;
	insert into contents (item, title, url, external_id, text, source_ids, source_titles, cited, source_modes)
		select i.seq, c.title, '', '', c.text, s.ids, s.titles, array_fill(false, array[cardinality(i.sources)]),
			array_fill(c.source_modes[1], array[cardinality(i.sources)])
		from threads t join contents c on c.item = t.pattern join items i on i.conversation = t.id,
			lateral (select array_agg(d.id order by k) ids, array_agg(e.title order by k) titles from unnest(i.sources) with ordinality u(seq, k),
				lateral (select id from items where seq = u.seq limit 1) d, lateral (select title from contents where item = u.seq limit 1) e) s;
	insert into passages (item, ordinal, page, paragraph, text, terms)
		select first + at, p.ordinal, p.page, p.paragraph, p.text, p.terms
		from threads join passages p on p.item = pattern, generate_series(0, @length - 1) at;
	select setval('item_seq', (select max(seq) from items))`
