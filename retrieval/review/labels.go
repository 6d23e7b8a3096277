package review

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// Fault is a way in which an item's rows disagree with the log or with one another.
type Fault string

var faults = map[Fault]string{
	"wall":        "the label in force is not the one that its history gives",
	"label":       "the label that it was filed or stored with differs from the log",
	"definition":  "the text of its label was altered or removed",
	"sources":     "its list of sources differs from the log",
	"derivations": "a link from one of its sources is missing, so a relabel or erasure would not reach it",
	"sharing":     "the sharing of its conversation differs from the log",
	"origin":      "its kind, author or conversation differs from the log",
	"withdrawal":  "whether it is withdrawn or erased differs from the log",
	"unlogged":    "the log has no record of it being stored",
	"missing":     "the log records it, but it has gone from the database",
}

// Values lists the faults.
func (Fault) Values() (names []string) {
	for _, fault := range slices.Sorted(maps.Keys(faults)) {
		names = append(names, string(fault))
	}
	return names
}

// Disagreement is an item whose label is not as Ringfence left it.
type Disagreement struct {
	ItemID   uuid.UUID    `json:"item_id"`
	Faults   []Fault      `json:"faults"`
	Stored   labels.Label `json:"stored,omitzero" doc:"The label in force, unless its row cannot be read."`
	Expected labels.Label `json:"expected,omitzero"`
}

// LabelCheck is the result of working out labels again.
type LabelCheck struct {
	Checked       int            `json:"checked"`
	Disagreements []Disagreement `json:"disagreements"`
}

// CheckLabels works out the label of each item again from the log and its lineage, and compares it with the one
// that is stored. With no compartment, it checks all of the tenant's.
func (d *Desk) CheckLabels(ctx context.Context, c *compartments.Caller, compartment string) (check LabelCheck, err error) {
	err = d.conduct(ctx, c, "review.labels", Subject{Compartment: compartment}, nil, func(tx pgx.Tx, s *scope) error {
		l, err := readLedger(ctx, tx, s)
		if err == nil {
			check, err = d.checkLabels(ctx, tx, l)
		}
		return err
	})
	return check, err
}

// checkLabels uses up the ledger's items.
func (d *Desk) checkLabels(ctx context.Context, q database.Querier, l *ledger) (check LabelCheck, err error) {
	if err := l.readDerivations(ctx, q); err != nil {
		return check, err
	}
	maps.DeleteFunc(l.items, func(_ uuid.UUID, item logged) bool { return !item.in })
	covered, args := `select seq from items where tenant = $1 order by seq`, []any{l.tenant}
	if l.matters != nil || l.traced != nil {
		ids := slices.Collect(maps.Keys(l.items))
		for id, w := range l.now {
			if l.covers(id, w.ID) {
				ids = append(ids, id)
			}
		}
		covered, args = `select seq from items where tenant = $1 and id = any($2) order by seq`, append(args, ids)
	}
	seqs, err := database.Column[int64](ctx, q, covered, args...)
	if err != nil {
		return check, err
	}
	// A source in an earlier part counts with its stored wall, which that part has checked.
	for part := range slices.Chunk(seqs, 50_000) {
		if err := d.checkPart(ctx, q, l, part, &check); err != nil {
			return check, err
		}
	}
	for _, id := range sortedIDs(slices.Collect(maps.Keys(l.items))) {
		if expected := l.wall(l.items[id].label); !expected.hidden {
			check.Checked++
			check.Disagreements = append(check.Disagreements, Disagreement{ItemID: id, Faults: []Fault{"missing"}, Expected: expected.label})
		}
	}
	return check, nil
}

func sortedIDs(ids []uuid.UUID) []uuid.UUID {
	slices.SortFunc(ids, func(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) })
	return slices.Compact(ids)
}

// checkPart holds each row to the log, then computes its wall from what the log says rather than from the row,
// so that altering a label and everything that follows from it is no disguise.
func (d *Desk) checkPart(ctx context.Context, q database.Querier, l *ledger, seqs []int64, check *LabelCheck) error {
	nodes, err := lineage.Nodes(ctx, q, l.tenant, seqs)
	if err != nil {
		return err
	}
	around, err := readSurroundings(ctx, q, l.tenant, nodes)
	if err != nil {
		return err
	}
	found := make([][]Fault, len(nodes))
	for i := range nodes {
		found[i] = d.correct(l, &nodes[i], around)
	}
	computed, err := d.walls.Compute(ctx, q, l.tenant, nodes)
	if err != nil {
		return err
	}
	unknowable := map[int64]bool{} // nodes that rest on a lost wall
	for i, n := range nodes {
		stored, expected := l.wall(n.Wall), l.judge(computed[i])
		if l.wall(n.Fixed).lost() || slices.ContainsFunc(n.Sources, func(seq int64) bool { return unknowable[seq] }) {
			expected, unknowable[n.Seq] = l.unknown, true
		}
		if stored.hidden || expected.hidden {
			continue
		}
		if check.Checked++; !expected.lost() && expected.ID != n.Wall {
			found[i] = append(found[i], "wall")
		}
		if found[i] != nil {
			check.Disagreements = append(check.Disagreements, Disagreement{n.ID, found[i], stored.label, expected.label})
		}
	}
	return nil
}

// correct makes a node agree with the log, and says in what ways it did not.
func (d *Desk) correct(l *ledger, n *lineage.Node, around surroundings) (found []Fault) {
	differs := func(fault Fault, is bool) {
		if is {
			found = append(found, fault)
		}
	}
	differs("definition", !around.sound[n.Wall] || !around.sound[n.Fixed])
	differs("derivations", around.unlinked[n.Seq])
	item, known := l.items[n.ID]
	if differs("unlogged", !known); !known {
		return found
	}
	delete(l.items, n.ID)
	was, label := *n, l.wall(item.label)
	if n.Fixed, n.Closed = item.label, item.withdrawn || item.erased; !label.lost() {
		n.Kind = label.Kind
	}
	var from []uuid.UUID
	if item.derivation != nil {
		n.Author, n.Agent, n.Conversation, from = item.author, item.derivation.Agent, item.derivation.Conversation, item.derivation.Sources
	} else if label.Closed && !label.lost() { // it was relabelled while withdrawn
		open := label.Wall.Wall
		open.Closed = false
		n.Fixed = d.walls.Intern(l.tenant, label.Kind, open).ID
	}
	n.Shared = n.Conversation == uuid.Nil() || l.shared[n.Conversation]
	sources := make([]uuid.UUID, len(n.Sources))
	for i, seq := range n.Sources {
		sources[i] = around.ids[seq]
	}
	differs("label", n.Fixed != was.Fixed)
	differs("sources", !slices.Equal(sortedIDs(sources), from))
	differs("sharing", n.Shared != was.Shared)
	differs("origin", n.Kind != was.Kind || n.Author != was.Author || n.Agent != was.Agent || n.Conversation != was.Conversation)
	differs("withdrawal", n.Closed != was.Closed || item.erased != was.Erased)
	return found
}

// surroundings are the rows of other tables that some nodes' labels rest on.
type surroundings struct {
	ids      map[int64]uuid.UUID // of sources, by seq
	sound    map[uuid.UUID]bool  // walls whose rows are there and unaltered
	unlinked map[int64]bool      // nodes that lack a row of derivations
}

func readSurroundings(ctx context.Context, q database.Querier, tenant int32, nodes []lineage.Node) (surroundings, error) {
	s := surroundings{map[int64]uuid.UUID{}, map[uuid.UUID]bool{}, map[int64]bool{}}
	var sources, items []int64
	for _, n := range nodes {
		s.sound[n.Wall], s.sound[n.Fixed] = false, false
		for _, seq := range n.Sources {
			sources, items, s.ids[seq] = append(sources, seq), append(items, n.Seq), uuid.Nil()
		}
	}
	var seq int64
	var id uuid.UUID
	var definition string
	// The cache of walls would answer with what a row held when it was first read.
	rows, _ := q.Query(ctx, `select id, definition from walls where tenant = $1 and id = any($2)`, tenant, slices.Collect(maps.Keys(s.sound)))
	_, err := pgx.ForEachRow(rows, []any{&id, &definition}, func() error {
		_, err := lineage.Parse(tenant, id, definition)
		s.sound[id] = err == nil
		return nil
	})
	if err != nil {
		return s, err
	}
	rows, _ = q.Query(ctx, `select seq, id from items where tenant = $1 and seq = any($2)`, tenant, slices.Collect(maps.Keys(s.ids)))
	if _, err := pgx.ForEachRow(rows, []any{&seq, &id}, func() error { s.ids[seq] = id; return nil }); err != nil {
		return s, err
	}
	rows, _ = q.Query(ctx, `select item from unnest($1::bigint[], $2::bigint[]) u(source, item)
		where not exists (select from derivations d where d.source = u.source and d.item = u.item)`, sources, items)
	_, err = pgx.ForEachRow(rows, []any{&seq}, func() error { s.unlinked[seq] = true; return nil })
	return s, err
}
