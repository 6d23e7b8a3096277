package retrieval

import (
	"context"
	"slices"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
)

// Exported is one entry of a person's export. Exactly one field is set.
type Exported struct {
	Item         *Item         `json:"item,omitzero"`
	Conversation *Conversation `json:"conversation,omitzero"`
	Turn         *Turn         `json:"turn,omitzero"`
	// End comes last, so that a file which was cut short can be told from a whole one.
	End *ExportEnd `json:"end,omitzero"`
}

// ExportEnd counts the entries before it.
type ExportEnd struct {
	Entries int `json:"entries"`
}

const exportAction = "own.export"

// Export passes emit everything of the caller's own that they can read: documents and notes, then each
// conversation followed by its turns, oldest first. Each batch is checked and recorded just before it is
// emitted, so a screen that is put up meanwhile holds for the rest.
func (l *Library) Export(ctx context.Context, c *compartments.Caller, emit func(Exported) error) error {
	var end ExportEnd
	for _, part := range []struct {
		from string
		read func(context.Context, *compartments.Caller, []int64) ([]Exported, error)
	}{
		{`items i where tenant = $1 and author = $2 and kind <> 'turn' and not erased order by created_at, id`, l.exportItems},
		{`conversations c join items i on i.conversation = c.id where c.tenant = $1 and c.asker = $2 and not erased
			order by c.created_at, c.id, position`, l.exportTurns},
	} {
		own, err := database.All[struct {
			Seq  int64
			Size int
		}](ctx, l.pool, `select i.seq, (select octet_length(title) + octet_length(text) from contents where item = i.seq) from `+part.from,
			c.Tenant(), c.ID())
		if err != nil {
			return err
		}
		for len(own) > 0 {
			var seqs []int64
			for size := 0; len(own) > 0 && len(seqs) < database.MaxPage && size < maxPageText; own = own[1:] {
				size, seqs = size+own[0].Size, append(seqs, own[0].Seq)
			}
			var batch []Exported
			if err := c.Attempt(ctx, exportAction, func() (err error) { batch, err = part.read(ctx, c, seqs); return err }); err != nil {
				return err
			}
			for _, entry := range batch {
				if err := emit(entry); err != nil {
					return err
				}
			}
			end.Entries += len(batch)
		}
	}
	return emit(Exported{End: &end})
}

func (l *Library) exportItems(ctx context.Context, c *compartments.Caller, seqs []int64) ([]Exported, error) {
	rows, err := query[itemRow](ctx, l, l.pool, c, selectItems+`i.seq = any($2) order by i.created_at, i.id`, seqs)
	if err != nil {
		return nil, err
	}
	items, err := l.disclose(ctx, c, rows)
	return column(items, func(item Item) Exported { return Exported{Item: &item} }), err
}

func (l *Library) exportTurns(ctx context.Context, c *compartments.Caller, seqs []int64) (entries []Exported, err error) {
	rows, err := query[turnRow](ctx, l, l.pool, c, selectTurns+`i.seq = any($2) order by array_position($2, i.seq)`, seqs)
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(r turnRow) bool { return !l.reads(c, r.Wall) })
	conversations, err := database.All[conversationRow](ctx, l.pool, `select `+conversationColumns+` from conversations c`+withFirstTurn+`where c.id = any($1)`,
		column(rows, func(r turnRow) uuid.UUID { return r.Conversation }))
	if err != nil {
		return nil, err
	}
	turns, err := l.showAll(ctx, c, rows)
	for i := range turns {
		// The first turn is a source of the others, so it is readable whenever any of them is.
		if at := slices.IndexFunc(conversations, func(r conversationRow) bool { return r.First == turns[i].ID }); at >= 0 {
			entries = append(entries, Exported{Conversation: new(conversations[at].view(c))})
		}
		entries = append(entries, Exported{Turn: &turns[i]})
	}
	return entries, err
}
