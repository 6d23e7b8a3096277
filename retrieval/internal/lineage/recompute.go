package lineage

import (
	"context"
	"maps"
	"slices"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
)

// Source is an item as something derived from it sees it.
type Source struct {
	Seq          int64
	Wall         uuid.UUID
	Conversation uuid.UUID
}

// Seen gives the sources' walls as they count for an item in a conversation; uuid.Nil() for a note.
func (ws *Walls) Seen(conversation uuid.UUID, sources []Source) []labels.Wall {
	walls := make([]labels.Wall, len(sources))
	for i, s := range sources {
		walls[i] = ws.Get(s.Wall).Wall
		if s.Conversation != conversation {
			walls[i] = walls[i].Elsewhere()
		}
	}
	return walls
}

// Node is what an item's wall is computed from.
type Node struct {
	Source
	ID      uuid.UUID
	Kind    Kind
	Author  string
	Agent   string
	Fixed   uuid.UUID
	Closed  bool
	Erased  bool
	Shared  bool
	Sources []int64
}

func (n Node) asker() labels.Asker { return labels.Asker{Person: n.Author, Agent: n.Agent} }

// SelectNodes reads a Node for each row of "items i".
const SelectNodes = `select i.seq, i.wall, i.conversation, i.id, i.kind, i.author, i.agent, i.fixed, i.withdrawn or i.erased, i.erased,
	coalesce((select shared from conversations where id = i.conversation), true), array_remove(i.sources || i.previous, null) from items i `

// Descendants returns roots and everything derived from them, sources first.
func Descendants(ctx context.Context, q database.Querier, roots []int64) ([]int64, error) {
	return database.Column[int64](ctx, q, `with recursive found(seq) as (
		select unnest($1::bigint[])
		union select d.item from found, lateral (select item from derivations where source = found.seq offset 0) d)
		select seq from found order by seq`, roots)
}

// Compute returns the wall that each node should have. Nodes are in order of seq; sources that are not
// among them count with their stored walls.
func (ws *Walls) Compute(ctx context.Context, q database.Querier, tenant int32, nodes []Node) ([]*Wall, error) {
	known := make(map[int64]Source, len(nodes))
	var outside []int64
	needed := map[uuid.UUID]bool{}
	for _, n := range nodes {
		known[n.Seq], needed[n.Fixed], needed[n.Wall] = n.Source, true, true
		for _, seq := range n.Sources {
			if _, ok := known[seq]; !ok {
				known[seq], outside = Source{}, append(outside, seq)
			}
		}
	}
	others, err := database.All[Source](ctx, q, `select seq, wall, conversation from items where tenant = $1 and seq = any($2)`, tenant, outside)
	if err != nil {
		return nil, err
	}
	for _, s := range others {
		known[s.Seq], needed[s.Wall] = s, true
	}
	if err := ws.Load(ctx, q, tenant, slices.Collect(maps.Keys(needed))...); err != nil {
		return nil, err
	}
	walls := make([]*Wall, len(nodes))
	// Thousands of turns have the same inputs, and working out a wall costs far more than looking it up.
	computed := map[inputs]*Wall{}
	var sources []Source
	for i, n := range nodes {
		sources = sources[:0]
		for _, seq := range n.Sources {
			sources = append(sources, known[seq])
		}
		key := n.inputs(sources)
		if computed[key] == nil {
			computed[key] = ws.compute(tenant, n, sources)
		}
		walls[i] = computed[key]
		n.Wall = walls[i].ID
		known[n.Seq] = n.Source
	}
	return walls, nil
}

func (ws *Walls) compute(tenant int32, n Node, sources []Source) *Wall {
	fixed := ws.Get(n.Fixed).Wall
	w := fixed
	if n.Kind != Document {
		w = labels.InForce(n.asker(), n.Shared, fixed, ws.Seen(n.Conversation, sources))
	}
	w.Closed = w.Closed || fixed.Closed || n.Closed
	return ws.Intern(tenant, n.Kind, w)
}

// inputs is everything that compute reads.
type inputs struct {
	kind           Kind
	asker          labels.Asker
	fixed          uuid.UUID
	closed, shared bool
	// sources has each source's wall, and whether it is in the item's own conversation.
	sources string
}

func (n Node) inputs(sources []Source) inputs {
	encoded := make([]byte, 0, 17*len(sources))
	for _, s := range sources {
		place := byte('-')
		if s.Conversation == n.Conversation {
			place = '='
		}
		encoded = append(append(encoded, s.Wall[:]...), place)
	}
	return inputs{n.Kind, n.asker(), n.Fixed, n.Closed, n.Shared, string(encoded)}
}

// Nodes reads items in order of seq.
func Nodes(ctx context.Context, q database.Querier, tenant int32, seqs []int64) ([]Node, error) {
	return database.All[Node](ctx, q, SelectNodes+`where i.tenant = $1 and i.seq = any($2) order by i.seq`, tenant, seqs)
}

// Reach reads roots and everything derived from them, sources first.
func Reach(ctx context.Context, q database.Querier, tenant int32, roots []int64) ([]Node, error) {
	reached, err := Descendants(ctx, q, roots)
	if err != nil {
		return nil, err
	}
	return Nodes(ctx, q, tenant, reached)
}

// Change is an item whose wall was replaced.
type Change struct {
	Node
	To *Wall
}

// Recompute brings the walls of roots, and of everything derived from them, up to date within tx.
func (ws *Walls) Recompute(ctx context.Context, tx *compartments.Tx, tenant int32, roots []int64) ([]Change, error) {
	nodes, err := Reach(ctx, tx, tenant, roots)
	if err != nil {
		return nil, err
	}
	return ws.rewall(ctx, tx, tenant, nodes, false)
}

// Erase marks nodes as erased and closes their walls for good. With each node must come all that derives from it.
func (ws *Walls) Erase(ctx context.Context, tx *compartments.Tx, tenant int32, nodes []Node) ([]Change, error) {
	for i := range nodes {
		nodes[i].Closed = true
	}
	return ws.rewall(ctx, tx, tenant, nodes, true)
}

func (ws *Walls) rewall(ctx context.Context, tx *compartments.Tx, tenant int32, nodes []Node, erase bool) ([]Change, error) {
	tx.MovedWalls()
	walls, err := ws.Compute(ctx, tx, tenant, nodes)
	if err != nil {
		return nil, err
	}
	var changes []Change
	var seqs []int64
	var ids []uuid.UUID
	for i, n := range nodes {
		if erase || walls[i].ID != n.Wall {
			changes, seqs, ids = append(changes, Change{n, walls[i]}), append(seqs, n.Seq), append(ids, walls[i].ID)
		}
	}
	Store(tx, tenant, slices.Compact(walls)...)
	tx.Queue(`update items set wall = u.wall, erased = erased or $4, rev = (select rev from heads where tenant = $1)
		from unnest($2::bigint[], $3::uuid[]) u(seq, wall) where items.seq = u.seq and items.seq = any($2)`, tenant, seqs, ids, erase)
	return changes, nil
}
