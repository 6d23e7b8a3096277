package review

import (
	"context"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// Subject says what a review is about. Each field that is given narrows it.
type Subject struct {
	Compartment string `query:"compartment" json:"-" doc:"Items that were in this compartment then or are in it now. A client covers its matters."`
	Item        string `query:"item" json:"-" doc:"This item, its other versions and attachments, and all that derives from them."`
	From        string `query:"from" json:"from,omitzero" doc:"An RFC 3339 time, or a date in UTC."`
	Until       string `query:"until" json:"until,omitzero" doc:"An RFC 3339 time, which is left out, or a date in UTC, which is included."`
}

// Via says how a disclosure concerns the subject of a review.
type Via string

// A disclosure is Direct if it was of a document, or of the very item under review, and Derived if it was of
// a note or turn.
const (
	Direct  Via = "direct"
	Derived Via = "derived"
)

// Values lists the ways.
func (Via) Values() []string { return []string{string(Direct), string(Derived)} }

// wall is a stored wall as it bears on one review.
type wall struct {
	*lineage.Wall
	label labels.Label
	// in is set if it drew on the compartment under review, and hidden if on one that the reviewer is screened from.
	in, hidden bool
}

// lost reports whether the wall's row is missing or was altered, so that nobody can say what it was.
func (w *wall) lost() bool { return w.ID == uuid.Nil() }

// scope is a subject, resolved for one reviewer.
type scope struct {
	sight
	Subject
	from, until time.Time
	// matters has the compartment under review and those under it.
	matters        map[string]bool
	item, itemWall uuid.UUID
	family         int64

	walls   map[uuid.UUID]*wall
	unknown *wall
	// now gives the wall in force of each item that is traced, or whose wall is in or hidden.
	now map[uuid.UUID]*wall
	// traced has the item under review, with its family and descendants.
	traced map[uuid.UUID]Via
}

var endOfTime = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// parseTime reads one end of a period. A date stands for its first moment, plus ofDate.
func parseTime(field, text string, ofDate time.Duration, byDefault time.Time) (time.Time, error) {
	if text == "" {
		return byDefault, nil
	}
	at, err := time.Parse(time.DateOnly, text)
	if err != nil {
		at, err = time.Parse(time.RFC3339, text)
		ofDate = 0
	}
	if err != nil {
		return at, refusal.Bad(field, "must be a date such as 2026-03-31 or a time such as 2026-03-31T09:00:00Z")
	}
	if _, err := labels.CheckWindow(&at, nil); err != nil {
		return at, refusal.Bad(field, "%v", err)
	}
	return at.UTC().Add(ofDate), nil
}

// resolve checks the subject. A misspelt one is refused, since an empty review would read as a clean one.
func (d *Desk) resolve(ctx context.Context, c *compartments.Caller, s *scope) (err error) {
	if s.from, err = parseTime("from", s.From, 0, time.Time{}); err != nil {
		return err
	}
	if s.until, err = parseTime("until", s.Until, 24*time.Hour, endOfTime); err != nil {
		return err
	}
	if s.from.After(database.Now()) {
		return refusal.Bad("from", "must not be in the future")
	}
	if !s.until.After(s.from) {
		return refusal.Bad("until", "must be after from")
	}
	if s.Compartment != "" {
		if _, exists := s.chart[s.Compartment]; !exists || s.hidden[s.Compartment] {
			return refusal.Absent("compartment").At("compartment").In(s.Compartment)
		}
		s.matters = map[string]bool{}
		for _, id := range c.Covering(labels.Compartment(s.Compartment)) {
			if !s.hidden[string(id)] {
				s.matters[string(id)] = true
			}
		}
	}
	if s.Item == "" {
		return nil
	}
	s.item = database.ParseID(s.Item)
	found, err := database.All[struct {
		Family int64
		Wall   uuid.UUID
	}](ctx, d.pool, `select coalesce(family, seq), wall from items where tenant = $1 and id = $2`, s.tenant, s.item)
	if err == nil && len(found) == 1 {
		s.family, s.itemWall = found[0].Family, found[0].Wall
		err = d.walls.Load(ctx, d.pool, s.tenant, s.itemWall)
	}
	if err == nil && (len(found) == 0 || s.judge(d.walls.Get(s.itemWall)).hidden) {
		return refusal.Absent("item").At("item").About(s.item)
	}
	return err
}

// judge counts a lost wall as both in and hidden where it could be either.
func (s *scope) judge(stored *lineage.Wall) *wall {
	w := &wall{Wall: stored}
	if w.lost() {
		w.in, w.hidden = s.matters != nil, len(s.hidden) > 0
		return w
	}
	w.label = stored.Label(s.chart.Sensitivity)
	for _, id := range stored.Compartments {
		w.in, w.hidden = w.in || s.matters[string(id)], w.hidden || s.hidden[string(id)]
	}
	return w
}

func (s *scope) wall(id uuid.UUID) *wall {
	if w, ok := s.walls[id]; ok {
		return w
	}
	return s.unknown
}

// survey finds the walls and items that are in the scope or hidden from it.
func (d *Desk) survey(ctx context.Context, q database.Querier, s *scope) error {
	ids, err := database.Column[uuid.UUID](ctx, q, `select id from walls where tenant = $1`, s.tenant)
	if err != nil {
		return err
	}
	if err := d.walls.Load(ctx, q, s.tenant, ids...); err != nil {
		return err
	}
	s.walls, s.now, s.unknown = make(map[uuid.UUID]*wall, len(ids)), map[uuid.UUID]*wall{}, s.judge(d.walls.Get(uuid.Nil()))
	var marked []uuid.UUID
	for _, id := range ids {
		w := s.judge(d.walls.Get(id))
		if s.walls[id] = w; w.in || w.hidden {
			marked = append(marked, id)
		}
	}
	var id, inForce uuid.UUID
	if marked != nil {
		rows, _ := q.Query(ctx, `select id, wall from items where tenant = $1 and wall = any($2)`, s.tenant, marked)
		if _, err := pgx.ForEachRow(rows, []any{&id, &inForce}, func() error { s.now[id] = s.wall(inForce); return nil }); err != nil {
			return err
		}
	}
	if s.family == 0 {
		return nil
	}
	family, err := database.Column[int64](ctx, q, `select seq from items where seq = $1 or family = $1`, s.family)
	if err != nil {
		return err
	}
	reached, err := lineage.Descendants(ctx, q, family)
	if err != nil {
		return err
	}
	s.traced = make(map[uuid.UUID]Via, len(reached))
	var via Via
	rows, _ := q.Query(ctx, `select id, wall, case when seq = any($3) then 'direct' else 'derived' end from items where tenant = $1 and seq = any($2)`,
		s.tenant, reached, family)
	_, err = pgx.ForEachRow(rows, []any{&id, &inForce, &via}, func() error { s.now[id], s.traced[id] = s.wall(inForce), via; return nil })
	return err
}

func (s *scope) during(at time.Time) bool { return !at.Before(s.from) && at.Before(s.until) }

func (s *scope) hiddenWall(id uuid.UUID) bool { return s.wall(id).hidden }

// hides reports whether an item is now behind a wall that the reviewer may not be told of.
func (s *scope) hides(item uuid.UUID) bool {
	now := s.now[item]
	return now != nil && now.hidden
}

// concerns reports whether the review covers an item. wasIn says that it was in the compartment at the time.
func (s *scope) concerns(item uuid.UUID, wasIn bool) bool {
	if s.traced != nil && s.traced[item] == "" {
		return false
	}
	now := s.now[item]
	return (s.matters == nil || wasIn || (now != nil && now.in)) && (now == nil || !now.hidden)
}

// shown reports whether the review covers the disclosure of an item behind a wall.
func (s *scope) shown(item uuid.UUID, then *wall) bool {
	return !then.hidden && s.concerns(item, then.in)
}

func (s *scope) via(item uuid.UUID, then *wall) Via {
	switch {
	case s.traced != nil:
		return s.traced[item]
	case then.Kind == lineage.Document:
		return Direct
	}
	return Derived
}
