// Package lineage keeps each item's stored wall equal to what its label and its sources imply.
//
// It checks no caller: it is internal to retrieval, whose exported methods do.
package lineage

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"sync"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
)

// Kind is what an item is.
type Kind string

// The kinds of item.
const (
	Document Kind = "document"
	Note     Kind = "note"
	Turn     Kind = "turn"
)

// Values lists the kinds.
func (Kind) Values() []string { return []string{string(Document), string(Note), string(Turn)} }

// UnmarshalText reads the name of a kind.
func (k *Kind) UnmarshalText(name []byte) error { return labels.Parse(k, name) }

// Wall is a read condition as stored. It includes the kind, so that a search filters by walls alone.
type Wall struct {
	ID   uuid.UUID `json:"-"`
	Kind Kind      `json:"kind"`
	labels.Wall

	definition string
}

// Walls caches walls by id. An id is a hash of what it names, so an entry is never out of date.
type Walls struct{ byID sync.Map }

func wallID(tenant int32, definition string) uuid.UUID {
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint32(nil, uint32(tenant)), definition...))
	return uuid.UUID(sum[:16])
}

// Intern returns the wall with its id. An item may point to it only in a write that also calls Store.
func (ws *Walls) Intern(tenant int32, kind Kind, w labels.Wall) *Wall {
	wall := &Wall{Kind: kind, Wall: w}
	definition, err := json.Marshal(wall)
	if err != nil {
		panic(fmt.Sprintf("a checked label cannot be encoded: %v", err))
	}
	wall.definition = string(definition)
	wall.ID = wallID(tenant, wall.definition)
	known, _ := ws.byID.LoadOrStore(wall.ID, wall)
	return known.(*Wall)
}

// Store adds the walls that the database lacks.
func Store(tx *compartments.Tx, tenant int32, walls ...*Wall) {
	var ids []uuid.UUID
	var definitions []string
	seen := map[uuid.UUID]bool{}
	for _, w := range walls {
		if !seen[w.ID] {
			seen[w.ID], ids, definitions = true, append(ids, w.ID), append(definitions, w.definition)
		}
	}
	tx.Queue(`insert into walls select unnest($2::uuid[]), $1, unnest($3::text[]) on conflict do nothing`, tenant, ids, definitions)
}

// ErrAltered means that a stored wall no longer matches its id.
var ErrAltered = errors.New("the wall was altered in the database")

// Parse reads a row of the walls table.
func Parse(tenant int32, id uuid.UUID, definition string) (*Wall, error) {
	wall := &Wall{ID: id, definition: definition}
	if wallID(tenant, definition) != id {
		return nil, ErrAltered
	}
	return wall, json.Unmarshal([]byte(definition), wall)
}

// Load makes the walls with these ids available to Get.
func (ws *Walls) Load(ctx context.Context, q database.Querier, tenant int32, ids ...uuid.UUID) error {
	var missing []uuid.UUID
	for _, id := range ids {
		if _, ok := ws.byID.Load(id); !ok && id != uuid.Nil() {
			missing = append(missing, id)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	rows, err := database.All[struct {
		ID         uuid.UUID
		Definition string
	}](ctx, q, `select id, definition from walls where tenant = $1 and id = any($2)`, tenant, missing)
	for _, row := range rows {
		if wall, err := Parse(tenant, row.ID, row.Definition); err == nil {
			ws.byID.Store(row.ID, wall)
		}
	}
	return err
}

var unknown = &Wall{Classification: labels.Privileged, Owners: []labels.Owner{}, Closed: true}

// Get returns a loaded wall. For one that is missing or altered, it returns a wall that admits nobody.
func (ws *Walls) Get(id uuid.UUID) *Wall {
	if wall, ok := ws.byID.Load(id); ok {
		return wall.(*Wall)
	}
	return unknown
}

// Of is Load for the wall ids of some rows.
func Of[T any](ctx context.Context, ws *Walls, q database.Querier, tenant int32, rows []T, id func(T) uuid.UUID) error {
	ids := make([]uuid.UUID, len(rows))
	for i, row := range rows {
		ids[i] = id(row)
	}
	return ws.Load(ctx, q, tenant, ids...)
}
