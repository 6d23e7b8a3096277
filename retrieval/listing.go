package retrieval

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// A roll is one kind of conversation to list, as a condition on "conversations c", in which $2 is the caller.
type roll string

const (
	ownRoll roll = `c.asker = $2`
	// ownAsked leaves out the conversations that searches open and never use.
	ownAsked   roll = ownRoll + ` and exists (select from items where conversation = c.id and position = 0 offset 0)`
	sharedRoll roll = `c.shared and c.asker <> $2`
)

// Conversations lists the caller's own conversations and those of which they can read a turn, newest first.
func (l *Library) Conversations(ctx context.Context, c *compartments.Caller, paging database.Paging) (database.Page[Conversation], error) {
	page, err := l.headings(ctx, c, paging, ownRoll, sharedRoll)
	return database.Page[Conversation]{NextCursor: page.NextCursor, Items: column(page.Items, func(h Heading) Conversation { return h.Conversation })}, err
}

// Headings lists conversations that have a turn, newest first: the caller's own, or those that others have shared with them.
func (l *Library) Headings(ctx context.Context, c *compartments.Caller, own bool, paging database.Paging) (database.Page[Heading], error) {
	if own {
		return l.headings(ctx, c, paging, ownAsked)
	}
	return l.headings(ctx, c, paging, sharedRoll)
}

func (l *Library) headings(ctx context.Context, c *compartments.Caller, paging database.Paging, rolls ...roll) (page database.Page[Heading], err error) {
	limit, start, err := paging.Before()
	if err != nil {
		return page, err
	}
	err = c.Attempt(ctx, "conversation.list", func() error {
		var visible []headingRow
		for _, of := range rolls {
			some, err := l.newestSeen(ctx, c, of, start, limit+1)
			if err != nil {
				return err
			}
			visible = append(visible, some...)
		}
		slices.SortFunc(visible, func(a, b headingRow) int { return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), b.ID.Compare(a.ID)) })
		cut := database.Cut(visible, limit, func(r headingRow) string { return r.moment().Key() })
		shown := audit.Event{Outcome: audit.Disclosed}
		page = database.Page[Heading]{NextCursor: cut.NextCursor, Items: column(cut.Items, func(r headingRow) Heading {
			h := Heading{r.view(c), r.AskerName}
			if l.reads(c, r.FirstWall) {
				h.Title = r.Title
				shown.Add(r.First, r.FirstWall)
			}
			return h
		})}
		return c.Record(ctx, shown, database.Statement{})
	})
	return page, err
}

// barren is how many hidden conversations in a row make it quicker to go by walls.
const barren = 128

// newestSeen returns the next conversations of a roll that exist for the caller: at least want, if there are so many. It reads
// back through the roll. For someone who can read little of what is shared, it turns to the walls that admit them.
func (l *Library) newestSeen(ctx context.Context, c *compartments.Caller, of roll, before database.Moment, want int) (visible []headingRow, err error) {
	const behindWalls = `(select c.* from unnest($6::uuid[]) u(wall),
		lateral (select conversation from items where wall = u.wall and position = 0 offset 0) f,
		lateral (select * from conversations where id = f.conversation limit 1) c)`
	from, walls := `conversations`, []any(nil)
	for step := want; ; {
		rows, err := query[headingRow](ctx, l, l.pool, c, `select `+conversationColumns+`, `+askerName+`,
			coalesce((select left(title, 200) from contents where item = f.seq), '')
			from (select * from `+from+` c where c.tenant = $1 and `+string(of)+` and (c.created_at, c.id) < ($3, $4)
				order by c.created_at desc, c.id desc limit $5) c`+withFirstTurn+`order by c.created_at desc, c.id desc`,
			append([]any{c.ID(), before.At, before.ID, step}, walls...)...)
		had := len(visible)
		for _, r := range rows {
			if before = r.moment(); l.sees(c, r.conversationRow) {
				visible = append(visible, r)
			}
		}
		if err != nil || len(rows) < step || len(visible) >= want {
			return visible, err
		}
		if of != sharedRoll || walls != nil || step < barren || len(visible) > had {
			step = max(want, barren)
			continue
		}
		readable, err := l.readableOpenings(ctx, c)
		if err != nil {
			return nil, err
		}
		from, walls, step = behindWalls, []any{readable}, want
	}
}

// openings are the walls that a tenant's first turns have been seen behind.
type openings struct {
	mu    sync.Mutex
	rev   int64
	known map[uuid.UUID]bool
	walls []*lineage.Wall // only ever appended to
}

// readableOpenings returns the walls of the first turns that the caller may read.
func (l *Library) readableOpenings(ctx context.Context, c *compartments.Caller) ([]uuid.UUID, error) {
	held, _ := l.openings.LoadOrStore(c.Tenant(), &openings{known: map[uuid.UUID]bool{}})
	all, err := held.(*openings).follow(ctx, l, c)
	readable, reads := []uuid.UUID{}, c.Admission()
	for _, w := range all {
		if reads(w.Wall) {
			readable = append(readable, w.ID)
		}
	}
	return readable, err
}

// follow returns the walls as of the caller's head, or later.
func (o *openings) follow(ctx context.Context, l *Library, c *compartments.Caller) ([]*lineage.Wall, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.rev >= c.Head().Rev {
		return o.walls, nil
	}
	ids, err := database.Column[uuid.UUID](ctx, l.pool, `select distinct wall from items where tenant = $1 and rev > $2 and position = 0`, c.Tenant(), o.rev)
	if err == nil {
		err = l.walls.Load(ctx, l.pool, c.Tenant(), ids...)
	}
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if !o.known[id] {
			o.known[id], o.walls = true, append(o.walls, l.walls.Get(id))
		}
	}
	o.rev = c.Head().Rev
	return o.walls, nil
}
