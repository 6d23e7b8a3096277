package use

import (
	"cmp"
	"slices"
	"time"

	"github.com/ringfence/ringfence/labels/warrant"
)

// Item is what the gate is told about an item. It holds only what the caller can read.
type Item struct {
	// Claim is the zero value for an item with none: an assertion with everything unknown.
	Claim
	Author   string
	StoredAt time.Time
	// Derived marks a note or turn. Sources may leave out any with no claim or limit anywhere behind them.
	Derived bool
	Sources []*Item
	// Bare marks a derived item with no claim of its own. What is known of it is what is known of its sources.
	Bare bool
	// Withheld is the modes in which a turn's sources were not allowed when they were given.
	Withheld Modes

	// AuthoritativeFor is the purposes for which the claim's origin is authoritative.
	AuthoritativeFor []string
	// Grant is what the ledger holds for the claim's grant_id.
	Grant       *warrant.Warrant
	ConfirmedAt time.Time
	// SupersededAt is when the first item that replaces this one took effect.
	SupersededAt time.Time
	// Rivals are items with the same subject and attribute.
	Rivals []*Item
}

// Gate decides one use, at one moment, under one policy.
type Gate struct {
	use     Use
	policy  Policy
	version int32
	now     time.Time
	judged  map[*Item]*verdict
}

// verdict is what stands against each usable mode, and when that may next change.
type verdict struct {
	against [5]findings
	high    bool
	expires time.Time
}

// New returns a gate. It remembers the items that it has seen, so they must not change.
func New(u Use, policy Policy, version int32, now time.Time) *Gate {
	u.Mode, u.Consequence = cmp.Or(u.Mode, Quote), gravest(u.Consequence)
	return &Gate{use: u, policy: policy.WithDefaults(), version: version, now: now, judged: map[*Item]*verdict{}}
}

// Use is the use with its defaults.
func (g *Gate) Use() Use { return g.use }

// Decide says how an item may be relied on.
func (g *Gate) Decide(item *Item) Decision {
	v := g.judge(item)
	d := Decision{Mode: g.use.Mode, PolicyVersion: g.version}
	for i, mode := range usable {
		if v.against[i]&^notes == 0 {
			d.Allowed = append(d.Allowed, mode)
		}
	}
	found := v.against[slices.Index(usable, g.use.Mode)]
	switch {
	case found&prohibitions != 0:
		d.Mode, d.Reasons = Deny, (found & prohibitions).reasons()
		return d
	case found&^notes != 0:
		d.Mode = Verify
	}
	switch d.Reasons = found.reasons(); {
	case d.Mode == Quote:
		d.Obligations = []string{"attribute"}
	case d.Mode == Verify:
		d.Obligations = []string{"verify"}
	case d.Mode == Fact && v.high:
		d.Obligations = []string{"readback", "minimise"}
	}
	if !v.expires.IsZero() {
		d.ExpiresAt = new(v.expires.UTC())
	}
	return d
}

func (g *Gate) judge(item *Item) *verdict {
	if v, ok := g.judged[item]; ok {
		return v
	}
	v := new(verdict)
	consequence := gravest(g.use.Consequence, g.policy.least(g.use.Purpose))
	v.high = consequence == High || item.Sensitivity == "special"
	for _, source := range item.Sources {
		inherited := g.judge(source)
		v.high = v.high || inherited.high
		v.lapses(&inherited.expires, g.now)
		for i, found := range inherited.against {
			v.against[i] |= found
		}
	}
	if v.high {
		consequence = High
	}
	common := g.barred(item) | when(consequence != Low && (!item.Bare || item.Sources == nil), g.unknowns(item)) | when(consequence != g.use.Consequence, raised)
	fresh, confirmed := g.freshUntil(item), after(item.ConfirmedAt, *g.policy.ConfirmationSeconds)
	for i, mode := range usable {
		found := common | g.untimely(item, mode) | when(item.Modes != nil && !slices.Contains(item.Modes, mode), wrongMode) |
			when(mode != Quote && fresh != nil && !g.now.Before(*fresh), stale) |
			when(item.Withheld&SetOf(mode) != 0, givenForLess) | g.byKind(item, mode, consequence, g.now.Before(confirmed))
		if mode == Verify { // only a prohibition stops anyone checking
			found &= prohibitions
		}
		v.against[i] |= found
	}
	v.lapses(item.ValidUntil, g.now)
	v.lapses(fresh, g.now)
	v.lapses(&item.SupersededAt, g.now)
	if item.Grant != nil {
		v.lapses(item.Grant.ValidUntil, g.now)
	}
	if g.use.Mode == Fact && item.kind() == Assertion {
		v.lapses(&confirmed, g.now)
	}
	g.judged[item] = v
	return v
}

func (v *verdict) lapses(at *time.Time, now time.Time) {
	if at != nil && at.After(now) && (v.expires.IsZero() || at.Before(v.expires)) {
		v.expires = *at
	}
}

// barred finds the prohibitions that hold in every mode and at every time.
func (g *Gate) barred(item *Item) findings {
	u := g.use
	permitted := known(u.Purpose) && (u.Purpose == item.CollectionPurpose || slices.Contains(item.Purposes, u.Purpose))
	found := when(known(item.Subject) && known(u.Subject) && item.Subject != u.Subject, wrongSubject) |
		when(item.namesPurposes() && !permitted, wrongPurpose) |
		when(u.DiscloseTo != "" && !item.About(u.DiscloseTo) && !slices.Contains(item.DiscloseTo, u.DiscloseTo), noDisclosure)
	switch {
	case item.GrantID == "":
		return found
	case item.Grant == nil:
		return found | revoked
	}
	// A consent whose scope names subjects or purposes reaches no others.
	outside := func(field, value string) bool {
		bound, bounded := item.Grant.Scope[field]
		return item.Basis == "consent" && bounded && !bound.Covers(warrant.Text(value))
	}
	return found | when(item.Grant.Lapse(g.now) != nil, revoked) | when(item.Hint != nil && !item.Hint.Narrows(*item.Grant), quarantined) |
		when(outside("subject", item.Subject), wrongSubject) | when(outside("purpose", u.Purpose), wrongPurpose)
}

// untimely finds the prohibitions that depend on the time. Only a quotation may look to as_of alone.
func (g *Gate) untimely(item *Item, mode Mode) findings {
	at := func(t time.Time) findings {
		return item.lapsed(t) | when(slices.ContainsFunc(item.Rivals, func(rival *Item) bool { return g.contradicts(rival, item, t) }), contradicted)
	}
	switch {
	case g.use.AsOf == nil:
		return at(g.now)
	case mode == Quote && g.use.AsOf.Before(g.now):
		return at(*g.use.AsOf)
	}
	return at(g.now) | at(*g.use.AsOf)
}

func (item *Item) lapsed(t time.Time) findings {
	return when((item.ValidFrom != nil && t.Before(*item.ValidFrom)) || (item.ValidUntil != nil && !t.Before(*item.ValidUntil)), outOfDate) |
		when(!item.SupersededAt.IsZero() && !t.Before(item.SupersededAt), superseded)
}

// Since is when the item took effect: its valid_from, or else when it was acquired.
func (item *Item) Since() time.Time {
	if item.ValidFrom != nil {
		return *item.ValidFrom
	}
	return item.acquired()
}

// acquired is never later than the item was stored, so post-dating gains nothing.
func (item *Item) acquired() time.Time {
	if item.AcquiredAt != nil && item.AcquiredAt.Before(item.StoredAt) {
		return *item.AcquiredAt
	}
	return item.StoredAt
}

// contradicts counts a rival whose own authority is revoked, so that a revocation never opens anything.
func (g *Gate) contradicts(rival, item *Item, t time.Time) bool {
	return rival.Value != item.Value && g.strength(rival) > g.strength(item) && rival.lapsed(t) == 0 &&
		(!t.Before(g.now) || !t.Before(rival.Since())) && rival.Author != item.Author && !item.restsOn(rival, map[*Item]bool{})
}

func (item *Item) restsOn(root *Item, seen map[*Item]bool) bool {
	if seen[item] {
		return false
	}
	seen[item] = true
	return item == root || slices.ContainsFunc(item.Sources, func(s *Item) bool { return s.restsOn(root, seen) })
}

func (g *Gate) authoritative(item *Item) bool {
	return slices.Contains(item.AuthoritativeFor, g.use.Purpose)
}

func (g *Gate) strength(item *Item) int {
	switch kind := item.kind(); {
	case item.Derived:
		return 0
	case kind == Observation && g.authoritative(item):
		return 3
	case kind == Observation:
		return 2
	case kind == Assertion:
		return 1
	}
	return 0
}

func (g *Gate) unknowns(item *Item) findings {
	return when(!known(item.Subject) || !known(g.use.Subject), unknownSubject) |
		when(!item.namesPurposes(), unknownPurpose) |
		when(!known(item.Basis) || item.Basis == "none" || (item.Basis == "consent" && item.GrantID == ""), unknownAuthority) |
		when(item.ValidFrom == nil && item.ValidUntil == nil, unknownValidity)
}

// freshUntil is nil if the policy does not age this kind. A claim with no acquired_at is fresh only by confirmation.
func (g *Gate) freshUntil(item *Item) *time.Time {
	seconds, aged := g.policy.FreshSeconds[item.kind()]
	if !aged {
		return nil
	}
	since := item.ConfirmedAt
	if item.AcquiredAt != nil && item.acquired().After(since) {
		since = item.acquired()
	}
	return new(after(since, seconds))
}

// byKind is the table of what each kind of item is good for.
func (g *Gate) byKind(item *Item, mode Mode, consequence Consequence, confirmed bool) findings {
	kind, u := item.kind(), g.use
	directive := kind == Instruction || kind == Delegation
	differs := func(asked, stated string) bool {
		return asked != "" && asked != stated && (mode == Fact || known(stated))
	}
	unstated := when(differs(u.Attribute, item.Attribute) || differs(string(u.Value), string(item.Value)), notStated)
	switch {
	case mode == Quote:
		return when(kind == Inference, modelOutput) | when(item.Derived, withLineage)
	case directive:
		return askTheLedger
	case mode == Personalise:
		return unstated | when(kind == Inference, notPersonal) | when(consequence != Low, tooConsequential)
	case mode != Fact:
		return 0
	case item.Derived:
		return useTheSource
	case kind == Preference:
		return onlyPreference
	case kind == Inference:
		return onlyInference
	case kind == Observation:
		return unstated | when(!g.authoritative(item), notAuthoritative)
	}
	return unstated | when(consequence == High, tooConsequential) | when(!confirmed && consequence != High, unconfirmed)
}
