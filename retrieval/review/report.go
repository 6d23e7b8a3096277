package review

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// Request asks for a report on a compartment, an item or both.
type Request struct {
	Subject
	ForClient bool `query:"for_client" json:"for_client,omitzero" doc:"Make the version for the former client, which names no other client or matter."`
	VerifyLog bool `query:"verify_log" json:"verify_log,omitzero" doc:"Also hash the tenant's whole log again."`
}

// Report is the evidence for a review of one wall.
type Report struct {
	Tenant          string    `json:"tenant"`
	Compartment     string    `json:"compartment,omitzero"`
	CompartmentName string    `json:"compartment_name,omitzero"`
	Item            uuid.UUID `json:"item,omitzero"`
	FiledIn         []string  `json:"filed_in,omitzero" doc:"For a report on an item alone: the compartments that it has ever been in, which access covers."`
	From            time.Time `json:"from,omitzero"`
	Until           time.Time `json:"until" doc:"The first moment that is left out."`
	MadeAt          time.Time `json:"made_at"`
	Reviewer        string    `json:"reviewer"`
	ForClient       bool      `json:"for_client"`
	Partial         bool      `json:"partial" doc:"The reviewer is screened from some compartment. Anything that also touches it is left out."`

	Summary    Summary           `json:"summary"`
	People     []Person          `json:"people"`
	Names      map[string]string `json:"names" doc:"The present name of each person in the report."`
	Access     []Span            `json:"access" doc:"Who could read it, and who was kept out, during the period."`
	Brokers    []string          `json:"brokers" doc:"Who held the broker role during the period, and so could read in the name of anyone with access."`
	Changes    []Change          `json:"changes" doc:"Clearances, screens, waivers, relabellings, withdrawals, erasures and the like."`
	Shown      []Showing         `json:"shown"`
	Refusals   []Refusal         `json:"refusals"`
	Labels     LabelCheck        `json:"labels" doc:"As they stand now, whatever the period."`
	Checkpoint audit.Checkpoint  `json:"checkpoint" doc:"It covers every entry that the report was made from."`
	Log        *LogCheck         `json:"log,omitzero" doc:"Only with verify_log."`
}

// LogCheck says whether the log's entries still give the checkpoint.
type LogCheck struct {
	Verified bool   `json:"verified"`
	Problem  string `json:"problem,omitzero"`
}

// Summary counts what a report found. A disclosure is of one item to one person.
type Summary struct {
	Held          bool `json:"held" doc:"No breach, nothing shown outside, no disagreement, and no fault in the log if it was verified."`
	Disclosures   int  `json:"disclosures"`
	Breaches      int  `json:"breaches"`
	Outside       int  `json:"outside"`
	BeforeScreen  int  `json:"before_screen" doc:"Items that were shown to someone who was screened afterwards, counted for each such person."`
	Refusals      int  `json:"refusals"`
	Waivers       int  `json:"waivers" doc:"Recorded before the end of the period."`
	Widenings     int  `json:"widenings"`
	Disagreements int  `json:"disagreements"`
}

// Person is what one person was shown and refused.
type Person struct {
	ID           string    `json:"id"`
	Direct       int       `json:"direct" doc:"Distinct items."`
	Derived      int       `json:"derived" doc:"Distinct items."`
	BeforeScreen int       `json:"before_screen" doc:"Distinct items."`
	Refusals     int       `json:"refusals"`
	First        time.Time `json:"first,omitzero"`
	Last         time.Time `json:"last,omitzero"`
}

// Report reviews a compartment or an item over a period.
func (d *Desk) Report(ctx context.Context, c *compartments.Caller, ask Request) (*Report, error) {
	if ask.Compartment == "" && (ask.Item == "" || ask.ForClient) {
		return nil, refusal.Bad("compartment", "is required, unless an item is named and the report is not for a client")
	}
	r := &Report{Tenant: c.Me().Tenant, Compartment: ask.Compartment, Reviewer: c.ID(), ForClient: ask.ForClient, MadeAt: database.Now()}
	err := d.conduct(ctx, c, "review.report", ask.Subject, ask, func(tx pgx.Tx, s *scope) (err error) {
		if s.until.After(r.MadeAt) {
			s.until = r.MadeAt
		}
		r.CompartmentName, r.Item, r.From, r.Until, r.Partial = s.chart[s.Compartment].Name, s.item, s.from, s.until, len(s.hidden) > 0
		if err := d.gather(ctx, tx, s, r); err != nil {
			return err
		}
		if r.Checkpoint, err = d.log.Checkpoint(ctx, s.tenant); err != nil {
			return err
		}
		if ask.VerifyLog {
			verdict, err := d.log.Check(ctx, s.tenant, r.Checkpoint, nil)
			if err != nil {
				return err
			}
			r.Log = &LogCheck{verdict.Verified, verdict.Problem}
		}
		r.summarise()
		return r.name(ctx, tx, s.tenant)
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// gather fills in the report's lists. The labels are checked on a second connection, in the same snapshot.
func (d *Desk) gather(ctx context.Context, tx pgx.Tx, s *scope, r *Report) error {
	l, err := readLedger(ctx, tx, s)
	if err != nil {
		return err
	}
	l.reclaim()
	var exported string
	if err := tx.QueryRow(ctx, `select pg_export_snapshot()`).Scan(&exported); err != nil {
		return err
	}
	var t *tally
	both, running := errgroup.WithContext(ctx)
	both.Go(func() (err error) { t, err = takeTally(running, tx, l); return err })
	both.Go(func() error {
		return d.snapshot(running, exported, func(tx pgx.Tx) (err error) { r.Labels, err = d.checkLabels(running, tx, l); return err })
	})
	if err := both.Wait(); err != nil {
		return err
	}
	r.Shown, r.Refusals, r.Changes, r.Brokers = t.shown, t.refusals, l.changes, l.past.brokers(s.from, s.until)
	watched := s.matters
	if watched == nil {
		watched = l.filedIn(r.Shown)
		r.FiledIn = slices.Sorted(maps.Keys(watched))
	}
	if err := l.past.readTies(ctx, tx, s.tenant, watched); err != nil {
		return err
	}
	line := newTimeline(l.past, s.sight, watched, r.MadeAt)
	r.takeTimeline(line, s)
	if r.ForClient {
		r.confine(s.matters, line.covering)
	}
	return nil
}

// filedIn gives the compartments that the item under review, or any of its family, has ever had, less the hidden ones.
// A note or turn follows its sources with no entry of its own, so the walls that it was shown behind count too.
func (l *ledger) filedIn(shown []Showing) map[string]bool {
	l.filed[l.wall(l.itemWall)] = true
	for _, s := range shown {
		if s.Via == Direct {
			l.filed[s.wall] = true
		}
	}
	ids := map[string]bool{}
	for w := range l.filed {
		for _, id := range w.Compartments {
			if !l.hidden[string(id)] {
				ids[string(id)] = true
			}
		}
	}
	return ids
}

func isWaiver(c Change) bool { return strings.HasPrefix(c.Action, string(compartments.Waiver)+".") }

func (r *Report) takeTimeline(line *timeline, s *scope) {
	everCleared := map[string]bool{}
	for _, span := range line.spans {
		everCleared[span.Person] = everCleared[span.Person] || span.Access == Cleared
		if span.From.Before(s.until) && (span.Until.IsZero() || span.Until.After(s.from)) {
			r.Access = append(r.Access, *span)
		}
	}
	for _, c := range line.decisions {
		// A waiver from before the period may still be what lets someone in.
		if (s.during(c.At) || (isWaiver(c) && c.At.Before(s.until))) && (line.covering[c.Compartment] || everCleared[c.Person]) {
			r.Changes = append(r.Changes, c)
		}
	}
	slices.SortStableFunc(r.Changes, func(a, b Change) int { return a.At.Compare(b.At) })
	for i := range r.Shown {
		shown := &r.Shown[i]
		later := func(id labels.Compartment) bool {
			epoch, screened := line.lastScreened[[2]string{shown.Person, string(id)}]
			return screened && epoch >= shown.epoch
		}
		now := s.now[shown.ItemID]
		shown.BeforeScreen = slices.ContainsFunc(shown.wall.Compartments, later) || (now != nil && slices.ContainsFunc(now.Compartments, later))
	}
	slices.SortStableFunc(r.Shown, func(a, b Showing) int { return strings.Compare(a.Person, b.Person) })
}

func count(is bool) int {
	if is {
		return 1
	}
	return 0
}

func (r *Report) summarise() {
	sum := Summary{Refusals: len(r.Refusals), Disagreements: len(r.Labels.Disagreements)}
	people := map[string]Person{}
	for _, span := range r.Access {
		people[span.Person] = Person{}
	}
	var seen map[uuid.UUID]bool // by the person whose showings these are, and whether before a screen
	for i, shown := range r.Shown {
		p := people[shown.Person]
		if i == 0 || shown.Person != r.Shown[i-1].Person {
			seen, p.First = map[uuid.UUID]bool{}, shown.First
		}
		early, again := seen[shown.ItemID]
		seen[shown.ItemID] = early || shown.BeforeScreen
		p.Direct += count(!again && shown.Via == Direct)
		p.Derived += count(!again && shown.Via == Derived)
		p.BeforeScreen += count(!early && shown.BeforeScreen)
		if shown.Last.After(p.Last) {
			p.Last = shown.Last
		}
		people[shown.Person] = p
		sum.Disclosures += shown.Times
		sum.Breaches += shown.Times * count(shown.Breach != labels.Admitted)
		sum.Outside += shown.Times * count(shown.Outside)
	}
	for _, refused := range r.Refusals {
		p := people[refused.Person]
		p.Refusals++
		people[refused.Person] = p
	}
	for _, id := range slices.Sorted(maps.Keys(people)) {
		p := people[id]
		p.ID, sum.BeforeScreen = id, sum.BeforeScreen+p.BeforeScreen
		r.People = append(r.People, p)
	}
	for _, c := range r.Changes {
		sum.Waivers += count(c.Action == string(compartments.Waiver)+".put")
		sum.Widenings += count(c.Widened)
	}
	sum.Held = sum.Breaches+sum.Outside+sum.Disagreements == 0 && (r.Log == nil || r.Log.Verified)
	r.Summary = sum
}

// name looks up the people whom the report mentions, and no others.
func (r *Report) name(ctx context.Context, q database.Querier, tenant int32) error {
	ids := append([]string{r.Reviewer}, r.Brokers...)
	for _, p := range r.People {
		ids = append(ids, p.ID)
	}
	for _, span := range r.Access {
		ids = append(ids, span.Began.By, span.Ended.By)
	}
	for _, c := range r.Changes {
		ids = append(ids, c.By, c.Person)
	}
	r.Names = map[string]string{}
	var id, name string
	rows, _ := q.Query(ctx, `select id, name from people where tenant = $1 and id = any($2) and name <> ''`, tenant, ids)
	_, err := pgx.ForEachRow(rows, []any{&id, &name}, func() error { r.Names[id] = name; return nil })
	return err
}
