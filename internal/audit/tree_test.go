package audit

import (
	"fmt"
	"testing"
	"time"
	"uuid"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/ringfence/ringfence/internal/keyring"
)

func TestTreeAgreesWithTlog(t *testing.T) {
	var stored []tlog.Hash
	read := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	ours := new(tree)
	for n := range int64(300) {
		leaf := fmt.Append(nil, n)
		more, _ := tlog.StoredHashes(n, leaf, read)
		stored = append(stored, more...)
		ours, _ = unpackTree(ours.size, ours.pack())
		ours.add(tlog.RecordHash(leaf))
		if want, _ := tlog.TreeHash(n+1, read); ours.root() != want {
			t.Fatalf("the root of %d leaves is %v, want %v", n+1, ours.root(), want)
		}
	}
}

// Every log already written depends on these bytes.
func TestTheLeafAndKeyKeepTheirForm(t *testing.T) {
	l, _ := NewLog(nil, make([]byte, 32))
	id := uuid.MustParse("00112233-4455-6677-8899-aabbccddeeff")
	got := l.appendLeaf(nil, 7, &Entry{At: time.Date(2026, 3, 1, 9, 0, 0, 120000, time.UTC), Epoch: 3, Person: "zoë <&\u2028", Action: "retrieve",
		Outcome: Disclosed, Items: []uuid.UUID{id, id}, Detail: []byte("{\"a\":\"\\n\"}\n\x01")})
	// The salt is AES-256 of a zero block under a zero key.
	want := `{"index":7,"at":"2026-03-01T09:00:00.000120Z","epoch":3,"person":"zoë <&` + "\u2028" + `","action":"retrieve","outcome":"disclosed",` +
		`"compartment":"","items":["` + id.String() + `","` + id.String() + `"],"walls":[],"detail":"{\"a\":\"\\n\"}\n\u0001",` +
		`"salt":"dc95c078a2408989ad48a21492842087"}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	keys := keyring.Ring{{Secret: make([]byte, 32)}}
	first, _ := sign(keys, "ringfence/set", new(tree))
	second, _ := sign(keys, "ringfence/set", new(tree))
	if opened, err := OpenCheckpoint(first.Note, second.Key); err != nil || opened.Root != first.Root || !opened.At.Equal(first.At) || opened.Key != first.Key {
		t.Errorf("one seed must give one key: opened %+v, %v; want %+v", opened, err, first)
	}
}
