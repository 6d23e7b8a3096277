package retrieval

import (
	"context"
	"strings"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
)

// Place is where a passage lies in its item's text, in bytes. The zero Place is nowhere.
type Place struct {
	Start, End int
	Page       int32
	Paragraph  string
}

// ItemAt is Item, with the place of the passage that has this ordinal.
func (l *Library) ItemAt(ctx context.Context, c *compartments.Caller, id string, ordinal int32) (Item, Place, error) {
	item, err := l.Item(ctx, c, id)
	if err != nil {
		return Item{}, Place{}, err
	}
	found, err := database.All[struct {
		Text, Paragraph string
		Page            int32
		Before          int
	}](ctx, l.pool, `select p.text, p.paragraph, p.page, (select coalesce(sum(octet_length(text)), 0) from passages where item = p.item and ordinal < p.ordinal)
		from items i join passages p on p.item = i.seq where i.id = $1 and p.ordinal = $2`, item.ID, ordinal)
	if err != nil {
		return Item{}, Place{}, err
	}
	for _, p := range found {
		// Only white space lies between passages, so this one begins a little after the sum of those before it.
		from := min(p.Before, len(item.Text))
		if at := strings.Index(item.Text[from:], p.Text); at >= 0 {
			return item, Place{from + at, from + at + len(p.Text), p.Page, p.Paragraph}, nil
		}
	}
	return item, Place{}, nil
}
