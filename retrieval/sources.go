package retrieval

import (
	"context"
	"slices"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// source is an item that a new note or turn derives from.
type source struct {
	lineage.Source
	ID     uuid.UUID
	Erased bool
	Gated  bool
	Title  string
	named  bool // by the caller, as a source
	cited  bool
	mode   string // in which it was given
}

// sourceColumns shortens a turn's question, which stands as its title.
const sourceColumns = `i.seq, i.wall, i.conversation, i.id, i.erased, i.gated,
	coalesce((select case when i.kind = 'turn' then left(title, 200) else title end from contents where item = i.seq), '')`

const selectSources = `select ` + sourceColumns + ` from unnest($2::uuid[]) u(id), lateral (select * from items where id = u.id and tenant = $1 limit 1) i`

func (s source) wallID() uuid.UUID { return s.Wall }

// sourceList collects sources in the order given, once each.
type sourceList struct {
	list []source
	at   map[uuid.UUID]int
}

func newSourceList(sources ...source) *sourceList {
	s := &sourceList{at: map[uuid.UUID]int{}}
	for _, one := range sources {
		s.add(one)
	}
	return s
}

func (s *sourceList) add(one source) {
	if _, ok := s.at[one.ID]; !ok {
		s.at[one.ID], s.list = len(s.list), append(s.list, one)
	}
}

// name adds the ids that a caller gave in a field. Each must be on the list already, or among found and accepted by may.
func (s *sourceList) name(field string, ids []uuid.UUID, found []source, may func(source) bool) error {
	candidates := newSourceList(found...)
	for _, id := range ids {
		if _, listed := s.at[id]; listed {
			continue
		}
		at, exists := candidates.at[id]
		if !exists || !may(candidates.list[at]) {
			return absent("item", id).At(field)
		}
		s.add(candidates.list[at])
	}
	return nil
}

// derive labels a new note or turn from its sources, from what came before it, and from the labels asked for.
func (l *Library) derive(c *compartments.Caller, e *entry, kind Kind, shared bool, asked []labels.Label, before ...source) {
	all := slices.Concat(before, e.sources)
	e.inheritsGate = slices.ContainsFunc(all, func(s source) bool { return s.Gated })
	from := column(all, func(s source) lineage.Source { return s.Source })
	walls := l.walls.Seen(e.conversation, from)
	fixed := labels.Fix(c.Asker(), asked, walls)
	e.fixed = l.walls.Intern(c.Tenant(), kind, fixed)
	e.wall = l.walls.Intern(c.Tenant(), kind, labels.InForce(c.Asker(), shared, fixed, walls))
}

// Derivation is the audit detail of a new note or turn.
type Derivation struct {
	// Fixed is the id of the wall that holds the label it was stored with.
	Fixed        uuid.UUID   `json:"fixed"`
	Sources      []uuid.UUID `json:"sources"`
	Previous     uuid.UUID   `json:"previous,omitzero"`
	Conversation uuid.UUID   `json:"conversation,omitzero"`
	Agent        string      `json:"agent,omitzero"`
}

func (e *entry) derivation(c *compartments.Caller, previous uuid.UUID) Derivation {
	return Derivation{e.fixed.ID, column(e.sources, func(s source) uuid.UUID { return s.ID }), previous, e.conversation, c.Asker().Agent}
}

// readUnderToken returns everything that an agent has been shown under its token, and the labels of what it
// searched. For a person there is nothing.
func (l *Library) readUnderToken(ctx context.Context, q database.Querier, c *compartments.Caller) ([]source, []labels.Label, error) {
	ids, scopes, err := c.TokenReads(ctx, q)
	if err != nil || len(ids) == 0 {
		return nil, scopes, err
	}
	read, err := query[source](ctx, l, q, c, selectSources+` order by i.seq`, ids)
	return read, scopes, err
}
