package audit

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"

	"golang.org/x/mod/sumdb/tlog"
)

// Verdict is the result of hashing a whole log again.
type Verdict struct {
	Verified   bool        `json:"verified"`
	Problem    string      `json:"problem,omitzero" doc:"The first thing that was found wrong."`
	Checkpoint Checkpoint  `json:"checkpoint" doc:"What the log was held to."`
	Earlier    *Checkpoint `json:"earlier,omitzero" doc:"An earlier checkpoint, whose entries the log must begin with."`
	Withheld   int64       `json:"withheld,omitzero" doc:"Entries of an export that are there only as hashes."`
}

// verifier takes a log's entries in order.
type verifier struct {
	Verdict
	tree
}

func (v *verifier) fail(format string, args ...any) {
	if v.Problem == "" {
		v.Problem = fmt.Sprintf(format, args...)
	}
}

// take adds the next entry's hash, which must be that of its leaf unless it is withheld.
func (v *verifier) take(hash tlog.Hash, leaf []byte, withheld bool) {
	switch {
	case withheld && leaf == nil:
		v.Withheld++
	case leaf == nil:
		v.fail("entry %d was removed", v.size)
	case tlog.RecordHash(leaf) != hash:
		v.fail("entry %d was edited", v.size)
	}
	if v.add(hash); v.Earlier != nil && v.size == v.Earlier.Size && v.root().String() != v.Earlier.Root {
		v.fail("the first %d entries are not those of the earlier checkpoint: the log was rewritten", v.size)
	}
}

func (v *verifier) conclude() Verdict {
	switch {
	case v.size != v.Checkpoint.Size:
		v.fail("there are %d entries, but the checkpoint covers %d: the log was cut short or added to", v.size, v.Checkpoint.Size)
	case v.Earlier != nil && v.size < v.Earlier.Size:
		v.fail("there are %d entries, but the earlier checkpoint covers %d: the log was cut short", v.size, v.Earlier.Size)
	case v.root().String() != v.Checkpoint.Root:
		v.fail("the entries are not those of the checkpoint: one was edited or moved")
	}
	v.Verified = v.Problem == ""
	return v.Verdict
}

// Verify checks an export against keys that the caller trusts and, unless it is nil, an earlier checkpoint.
// It needs no server. An error means only that the export could not be read.
func Verify(export io.Reader, earlier *Checkpoint, keys ...string) (Verdict, error) {
	v := verifier{Earlier: earlier}
	lines := bufio.NewScanner(export)
	lines.Buffer(make([]byte, 1<<20), 1<<30) // one erasure can name a million items
	var first header
	if !lines.Scan() || json.Unmarshal(lines.Bytes(), &first) != nil || first.Format != exportFormat {
		return v.Verdict, errors.Join(lines.Err(), errors.New("this is not an export of Ringfence's audit log"))
	}
	var err error
	if v.Checkpoint, err = OpenCheckpoint(first.Checkpoint, keys...); err != nil {
		v.fail("the export's checkpoint %v", err)
	} else if earlier != nil && earlier.Origin != v.Checkpoint.Origin {
		v.fail("the earlier checkpoint is of another log")
	}
	for v.Problem == "" && lines.Scan() {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var line struct {
			Hash     tlog.Hash      `json:"hash"`
			Entry    jsontext.Value `json:"entry"`
			Withheld bool           `json:"withheld"`
		}
		var entry struct {
			Index int64 `json:"index"`
		}
		if json.Unmarshal(lines.Bytes(), &line, json.RejectUnknownMembers(true)) != nil {
			v.fail("entry %d is damaged or cut short", v.size)
		} else if json.Unmarshal(line.Entry, &entry) == nil && entry.Index != v.size {
			v.fail("entry %d stands where entry %d should: entries were removed or reordered", entry.Index, v.size)
		}
		v.take(line.Hash, line.Entry, line.Withheld)
	}
	return v.conclude(), lines.Err()
}

// Check is Verify for the log as the database holds it, up to a checkpoint that has just been made. It also finds
// an event that was slipped in behind the sequencer.
func (l *Log) Check(ctx context.Context, tenant int32, c Checkpoint, earlier *Checkpoint) (Verdict, error) {
	v := verifier{Checkpoint: c, Earlier: earlier}
	var leaf []byte
	err := l.walk(ctx, tenant, c.Size, func(hash tlog.Hash, e *Entry) {
		if e == nil {
			v.take(hash, nil, false)
			return
		}
		leaf = l.appendLeaf(leaf[:0], v.size, e)
		v.take(hash, leaf, false)
	}, func() error { return nil })
	if err != nil {
		return Verdict{}, err
	}
	var strays int64
	err = l.pool.QueryRow(ctx, `select (select count(*) from events where tenant = $1)
		- (select count(*) from log_gaps g, lateral (select from events where id between g.first and g.last and tenant = $1 offset 0) e)
		- (select coalesce(sum(cardinality(events)), 0) from log_runs where tenant = $1)`, tenant).Scan(&strays)
	if strays > 0 {
		v.fail("the database holds events that are not in the log: %d", strays)
	}
	return v.conclude(), err
}
