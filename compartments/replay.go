package compartments

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
)

// Replayed is the reason on record for a decision that a restore made again. The first reason is text, and is lost.
const Replayed = "replayed after a restore"

const replayAction = "backup.replay"

// Replayer returns the caller that a restore replays decisions as. It reads nothing and holds no role.
func (d *Directory) Replayer(ctx context.Context, tenant string) (*Caller, error) {
	t, err := d.tenant(ctx, tenant)
	return &Caller{directory: d, tenant: t, person: Operator, replayer: true}, err
}

// Replay is Change for decisions that were authorised when they were first made. It refuses all but a Replayer.
func (c *Caller) Replay(ctx context.Context, fn func(*Tx) error) error {
	if !c.replayer {
		return errNotReplayer
	}
	return c.Change(ctx, replayAction, fn)
}

var errNotReplayer = refusal.Denied("only a restore replays decisions")

// Decisions is a tenant's directory with no names or reasons, and its revoked credentials.
type Decisions struct {
	People       []Person      `json:"people"`
	Keys         []string      `json:"keys"`
	Compartments []Compartment `json:"compartments"`
	Ties         []decidedTie  `json:"ties"`
	Involvements []involvement `json:"involvements"`
	Revoked      []uuid.UUID   `json:"revoked_credentials"`
}

type decidedTie struct {
	Kind TieKind `json:"kind"`
	Tie
}

type involvement struct {
	Person      string    `json:"person"`
	Compartment string    `json:"compartment"`
	Since       time.Time `json:"since"`
}

// ReadDecisions reads them as q sees them.
func ReadDecisions(ctx context.Context, q database.Querier, tenant int32) (Decisions, error) {
	d, err := readDirectory(ctx, q, tenant)
	for i := range d.People {
		d.People[i].Name = ""
	}
	for i := range d.Compartments {
		d.Compartments[i].Name = ""
	}
	for i := range d.Ties {
		d.Ties[i].Reason = ""
	}
	return d, err
}

// readDirectory keeps the names and reasons.
func readDirectory(ctx context.Context, q database.Querier, tenant int32) (d Decisions, err error) {
	var errs [6]error
	d.People, errs[0] = database.All[Person](ctx, q, `select `+personColumns+` from people where tenant = $1 order by id`, tenant)
	d.Keys, errs[1] = database.Column[string](ctx, q, `select id from keys where tenant = $1 order by id`, tenant)
	d.Compartments, errs[2] = database.All[Compartment](ctx, q, `select `+compartmentColumns+` from compartments where tenant = $1 order by id`, tenant)
	d.Ties, errs[3] = database.All[decidedTie](ctx, q, `select kind, `+tieColumns+` from ties where tenant = $1 order by kind, target, person`, tenant)
	d.Involvements, errs[4] = database.All[involvement](ctx, q, `select person, compartment, since from involvements where tenant = $1 order by 1, 2`, tenant)
	d.Revoked, errs[5] = database.Column[uuid.UUID](ctx, q, `select id from credentials where tenant = $1 and revoked_at is not null order by id`, tenant)
	return d, cmp.Or(errs[:]...)
}

// ReplayDirectory makes the directory what it was when the decisions were read, and says what it could not restore.
//
// It takes what opened as well as what closed. Clients, sides and waivers bear on one another, so only the state
// as a whole is sure to admit nobody whom it refused.
func (c *Caller) ReplayDirectory(ctx context.Context, later Decisions) (shortfalls []string, err error) {
	if !c.replayer {
		return nil, errNotReplayer
	}
	err = c.Edit(ctx, replayAction, func(e *Editor) error {
		now, err := readDirectory(ctx, e, c.tenant.id)
		if err != nil {
			return err
		}
		if unnamed := e.replayEntries(now, later); unnamed > 0 {
			shortfalls = []string{fmt.Sprintf("%d people, keys or compartments are newer than the backup, and were added without their names", unnamed)}
		}
		e.replayTies(now.Ties, later.Ties)
		e.replayInvolvements(now.Involvements, later.Involvements)
		live, err := database.All[Credential](ctx, e, `select `+credentialColumns+` from credentials
			where tenant = $1 and id = any($2) and revoked_at is null order by id`, c.tenant.id, later.Revoked)
		for _, k := range live {
			update, event := k.revocation()
			e.Queue(update.SQL, update.Args...)
			e.Record(event)
		}
		return err
	})
	return shortfalls, err
}

func byKey[K comparable, V any](values []V, key func(V) K) map[K]V {
	found := make(map[K]V, len(values))
	for _, v := range values {
		found[key(v)] = v
	}
	return found
}

// replayEntries returns how many people, keys and compartments it had to add.
func (e *Editor) replayEntries(now, later Decisions) (added int) {
	people := byKey(now.People, func(p Person) string { return p.ID })
	for _, p := range later.People {
		old := people[p.ID]
		if p.Name = old.Name; !reflect.DeepEqual(p, old) {
			e.storePerson(p)
		}
	}
	keys := byKey(now.Keys, func(id string) string { return id })
	for _, id := range later.Keys {
		if keys[id] == "" {
			e.storeKey(Key{ID: id})
		}
	}
	for _, c := range later.Compartments {
		old := e.chart[c.ID]
		if c.Name = old.Name; !reflect.DeepEqual(c, old) {
			e.setCompartment(c)
			e.storeCompartment(c)
		}
	}
	return len(later.People) + len(later.Keys) + len(later.Compartments) - len(now.People) - len(now.Keys) - len(now.Compartments)
}

func (e *Editor) replayTies(now, later []decidedTie) {
	key := func(t decidedTie) [3]string { return [3]string{string(t.Kind), t.Target, t.Person} }
	had, stands := byKey(now, key), byKey(later, key)
	for _, t := range now {
		if _, stays := stands[key(t)]; !stays {
			e.dropTie(t.Kind, t.Target, t.Person, Replayed)
		}
	}
	for _, t := range later {
		if old, ok := had[key(t)]; !ok || !old.SameDates(t.Terms) {
			t.Reason = Replayed
			e.storeTie(t.Kind, t.Tie)
		}
	}
}

func (e *Editor) replayInvolvements(now, later []involvement) {
	key := func(i involvement) involving { return involving{i.Person, i.Compartment} }
	had, stands := byKey(now, key), byKey(later, key)
	for _, i := range now {
		if _, stays := stands[key(i)]; !stays {
			e.storeInvolved(&Standing{Person: Person{ID: i.Person}}, i.Compartment)
		}
	}
	for _, i := range later {
		if !had[key(i)].Since.Equal(i.Since) {
			e.storeInvolved(&Standing{Person: Person{ID: i.Person}, Involved: map[string]time.Time{i.Compartment: i.Since}}, i.Compartment)
		}
	}
}
