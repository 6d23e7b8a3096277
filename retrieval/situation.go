package retrieval

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
)

// askerName is the column that names the asker of "conversations c".
const askerName = `coalesce((select nullif(name, '') from people where tenant = c.tenant and id = c.asker), c.asker)`

// Heading is a conversation with its asker's name.
type Heading struct {
	Conversation
	AskerName string
}

// Situation is what the caller can do next in a conversation. It holds no content.
type Situation struct {
	Heading
	Mine bool
	// Sealed is set only for the asker, and Restored with it if a restore is the cause.
	Sealed, Restored bool
	// CarryOn is the last turn that the caller can read, if there is one.
	CarryOn uuid.UUID
	// LastPage is the cursor of the last page of turns, at database.MaxPage a page.
	LastPage string
}

type headingRow struct {
	conversationRow
	AskerName, Title string
}

func (r headingRow) moment() database.Moment { return database.Moment{At: r.CreatedAt, ID: r.ID} }

// Situation says where the caller stands in a conversation.
func (l *Library) Situation(ctx context.Context, c *compartments.Caller, id string) (s Situation, err error) {
	err = c.Attempt(ctx, "conversation.reload", func() error {
		found, err := query[headingRow](ctx, l, l.pool, c, `select `+conversationColumns+`, `+askerName+`, '' from conversations c`+withFirstTurn+
			`where c.tenant = $1 and c.id = $2`, database.ParseID(id))
		r, missing := l.seen(c, column(found, func(h headingRow) conversationRow { return h.conversationRow }))
		if err := cmp.Or(err, missing); err != nil {
			return err
		}
		s = Situation{Heading: Heading{r.view(c), found[0].AskerName}, Mine: r.isOf(c)}
		turns, err := query[record](ctx, l, l.pool, c, `select `+recordColumns+` from items i where i.tenant = $1 and i.conversation = $2 order by i.position`, r.ID)
		if err != nil {
			return err
		}
		readable := slices.DeleteFunc(slices.Clone(turns), func(t record) bool { return !l.reads(c, t.Wall) })
		if len(readable) > 0 {
			s.CarryOn = readable[len(readable)-1].ID
		}
		if s.Mine {
			t, err := l.thread(ctx, c, r.ID, nil)
			if err != nil {
				return err
			}
			s.Sealed, s.Restored = l.sealed(c, t), t.incomplete
		} else {
			turns = readable
		}
		if before := (len(turns) - 1) / database.MaxPage * database.MaxPage; before > 0 {
			s.LastPage = *database.Cut(turns, before, func(record) string { return strconv.Itoa(before - 1) }).NextCursor
		}
		return nil
	})
	return s, err
}
