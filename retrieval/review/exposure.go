package review

import (
	"context"
	"strconv"
	"strings"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// Exposure is one disclosure of one item.
type Exposure struct {
	ItemID uuid.UUID    `json:"item_id"`
	Person string       `json:"person"`
	Broker string       `json:"broker,omitzero" doc:"The broker that asked in the person's name, and was sent the item."`
	At     time.Time    `json:"at"`
	Label  labels.Label `json:"label" doc:"The label that the item had at the time."`
	Via    Via          `json:"via"`
}

// ExposureFilter chooses a page of disclosures.
type ExposureFilter struct {
	Subject
	Person          string `query:"person" json:"person,omitzero" doc:"Only what this person was shown."`
	database.Paging `json:"-"`
}

// place is a cursor: a time, and how many of the disclosures at that time the reviewer has been given. An event's
// id would do as well, but would tell of events that are hidden.
type place struct {
	at    time.Time
	given int
}

func (p place) String() string { return p.at.Format(time.RFC3339Nano) + " " + strconv.Itoa(p.given) }

func parsePlace(key string) (p place, err error) {
	if key == "" {
		return p, nil
	}
	at, given, _ := strings.Cut(key, " ")
	if p.given, err = strconv.Atoi(given); err != nil || p.at.UnmarshalText([]byte(at)) != nil {
		return p, database.BadCursor()
	}
	return p, nil
}

// Exposure lists disclosures, oldest first.
func (d *Desk) Exposure(ctx context.Context, c *compartments.Caller, f ExposureFilter) (database.Page[Exposure], error) {
	var page database.Page[Exposure]
	limit, key, err := f.After()
	if err != nil {
		return page, err
	}
	start, err := parsePlace(key)
	if err != nil {
		return page, err
	}
	err = d.conduct(ctx, c, "review.exposure", f.Subject, f, func(tx pgx.Tx, s *scope) error {
		if f.Person != "" {
			known, err := database.Exists(ctx, tx, `select from people where tenant = $1 and id = $2`, s.tenant, f.Person)
			if err != nil {
				return err
			}
			if !known {
				return refusal.Absent("person").At("person")
			}
		}
		found, end, err := s.exposure(ctx, tx, f.Person, start, limit)
		page = database.Cut(found, limit, func(Exposure) string { return end.String() })
		return err
	})
	return page, err
}

// exposure returns up to limit+1 disclosures from start, and the place after the first limit of them.
func (s *scope) exposure(ctx context.Context, q database.Querier, person string, start place, limit int) (found []Exposure, end place, err error) {
	var here place
	at, id := start.at, int64(0)
	if s.from.After(at) {
		at = s.from
	}
	for step := limit + 1; len(found) <= limit; step = min(4*step, 1<<16) {
		read := 0
		err := audit.Each(ctx, q, `where tenant = $1 and (at, id) > ($2, $3) and at < $4 and outcome = 'disclosed' and ($5 = '' or person = $5)
			order by at, id limit $6`, []any{s.tenant, at, id, s.until, person, step}, func(e *audit.Entry) error {
			read, at, id = read+1, e.At, e.ID
			for i, item := range e.Items {
				then := s.wall(e.Wall(i))
				if len(found) > limit || !s.shown(item, then) {
					continue
				}
				if !here.at.Equal(e.At) {
					here = place{at: e.At}
				}
				if here.given++; here.at.Equal(start.at) && here.given <= start.given {
					continue
				}
				if found = append(found, Exposure{item, e.Person, brokerOf(e), e.At, then.label, s.via(item, then)}); len(found) == limit {
					end = here
				}
			}
			return nil
		})
		if err != nil || read < step {
			return found, end, err
		}
	}
	return found, end, nil
}
