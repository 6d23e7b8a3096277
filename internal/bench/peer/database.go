// Package peer is what a firm would build without Ringfence: Postgres with
// pgvector and full-text search, or Postgres beside Qdrant. Each search looks up
// clearances, searches behind them, returns the text and commits a log row. It
// is called directly, with no HTTP server or token in between.
package peer

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/x448/float16"

	"github.com/ringfence/ringfence/internal/bench/corpus"
	"github.com/ringfence/ringfence/internal/localpg"
)

// ErrMissing means that no Postgres with pgvector was found.
var ErrMissing = errors.New(`no Postgres with pgvector 0.8 was found. Install one with
    micromamba create -p ~/pgvector -c conda-forge pgvector=0.8
and pass --peer-bin ~/pgvector/bin, or time Ringfence alone with --system ringfence`)

// Find returns the named folder of binaries if it has pgvector. If none is
// named it returns the first installed one that has.
func Find(ctx context.Context, named string) (string, error) {
	dirs := []string{named}
	if named == "" {
		dirs = localpg.Installed(ctx)
	}
	for _, dir := range dirs {
		share, err := exec.CommandContext(ctx, filepath.Join(dir, "pg_config"), "--sharedir").Output()
		if err != nil {
			continue
		}
		// Iterative scans came with 0.8, and later releases keep this script.
		if _, err := os.Stat(filepath.Join(strings.TrimSpace(string(share)), "extension", "vector--0.7.4--0.8.0.sql")); err == nil {
			return dir, nil
		}
	}
	return "", ErrMissing
}

// Graph holds HNSW's build parameters.
type Graph struct{ M, EFConstruction int }

// Every table is loaded in order of matter, which is what CLUSTER would give.
const tables = `
CREATE TABLE people (id text PRIMARY KEY, active boolean NOT NULL DEFAULT true, ceiling smallint NOT NULL DEFAULT 3);
CREATE TABLE clearances (person text, matter int, valid_from timestamptz, valid_until timestamptz,
	PRIMARY KEY (person, matter) INCLUDE (valid_from, valid_until));
CREATE TABLE screens (person text, matter int, PRIMARY KEY (person, matter));
CREATE TABLE log (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, at timestamptz NOT NULL DEFAULT now(),
	person text NOT NULL, passages int[]);
CREATE TABLE passages (id int NOT NULL, matter int NOT NULL, text text NOT NULL);`

// Vectors and terms have tables of their own, so that a scan reads no text.
const vectors = `
CREATE EXTENSION vector;
CREATE TABLE vectors (id int NOT NULL, matter int NOT NULL, classification smallint NOT NULL DEFAULT 2,
	embedding halfvec(384) STORAGE PLAIN NOT NULL);`

const terms = `
CREATE TABLE terms AS
	SELECT id, matter, 2::smallint AS classification, to_tsvector('english', text) AS words FROM passages ORDER BY id;
CREATE INDEX ON terms (matter);
CREATE INDEX ON terms USING gin (words) WITH (fastupdate = off);`

// A step builds one relation, in one transaction, so an interrupted load resumes.
type step struct {
	wanted         bool
	relation, what string
	build          func(pgx.Tx) error
}

func sql(ctx context.Context, statements string) func(pgx.Tx) error {
	return func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, statements)
		return err
	}
}

// Load builds whatever the database lacks for the searches asked for.
func Load(ctx context.Context, url string, f *corpus.Firm, g Graph, vector, keyword bool, progress io.Writer) error {
	graph := fmt.Sprintf("hnsw_%d_%d", g.M, g.EFConstruction)
	// A graph that outgrows its memory is built many times more slowly.
	memory := fmt.Sprintf("SET LOCAL maintenance_work_mem = '%dkB';", 256<<10+f.Size()*(1+g.M/12))
	return build(ctx, url, f, progress,
		step{true, "vectors", "vectors", func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, vectors); err != nil {
				return err
			}
			return fill(ctx, tx, f, "vectors", "embedding", func(i int) any { return halfvec(f.Vector(i)) }, "CREATE INDEX ON vectors (matter)")
		}},
		step{keyword, "terms", "full-text index", sql(ctx, memory+terms)},
		step{vector, graph, "index " + graph + " (slow, but kept)", sql(ctx, memory+fmt.Sprintf(`
			DO $$ DECLARE other text; BEGIN
				FOR other IN SELECT indexname FROM pg_indexes WHERE indexname LIKE 'hnsw%%' LOOP EXECUTE 'DROP INDEX ' || other; END LOOP;
			END $$;
			CREATE INDEX %s ON vectors USING hnsw (embedding halfvec_ip_ops) WITH (m = %d, ef_construction = %d)`, graph, g.M, g.EFConstruction))})
}

// build stores the passages and clearances, and then takes the steps, leaving out what is already there.
func build(ctx context.Context, url string, f *corpus.Firm, progress io.Writer, steps ...step) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	first := step{true, "passages", "passages and clearances", func(tx pgx.Tx) error { return copyFirm(ctx, tx, f) }}
	for _, step := range append([]step{first}, steps...) {
		var missing bool
		if err := conn.QueryRow(ctx, "SELECT to_regclass($1) IS NULL", step.relation).Scan(&missing); err != nil {
			return err
		}
		if !step.wanted || !missing {
			continue
		}
		fmt.Fprintf(progress, "Building the peer's %s... ", step.what)
		began := time.Now()
		if err := pgx.BeginFunc(ctx, conn, step.build); err != nil {
			return fmt.Errorf("build the peer's %s: %w", step.what, err)
		}
		fmt.Fprintln(progress, time.Since(began).Round(time.Second))
	}
	return nil
}

func copyFirm(ctx context.Context, tx pgx.Tx, f *corpus.Firm) error {
	if _, err := tx.Exec(ctx, tables); err != nil {
		return err
	}
	for _, reader := range f.Readers {
		for _, p := range reader.People {
			_, err := tx.Exec(ctx, `WITH person AS (INSERT INTO people (id) VALUES ($1))
				INSERT INTO clearances (person, matter) SELECT $1, unnest($2::int[])`, p.ID, p.Matters)
			if err != nil {
				return err
			}
		}
	}
	return fill(ctx, tx, f, "passages", "text", func(i int) any { return f.Text(i) }, "ALTER TABLE passages ADD PRIMARY KEY (id)")
}

// fill copies a row for each passage into a table, and then indexes it.
func fill(ctx context.Context, tx pgx.Tx, f *corpus.Firm, table, column string, value func(int) any, index string) error {
	_, err := tx.CopyFrom(ctx, pgx.Identifier{table}, []string{"id", "matter", column},
		pgx.CopyFromSlice(f.Size(), func(i int) ([]any, error) { return []any{i, f.Matter(i), value(i)}, nil }))
	if err == nil {
		_, err = tx.Exec(ctx, index)
	}
	return err
}

// halfvec encodes a vector in pgvector's binary form: its width, two unused
// bytes, then 16-bit floats.
func halfvec(vector []float32) []byte {
	encoded := binary.BigEndian.AppendUint32(make([]byte, 0, 4+2*len(vector)), uint32(len(vector))<<16)
	for _, x := range vector {
		encoded = binary.BigEndian.AppendUint16(encoded, float16.Fromfloat32(x).Bits())
	}
	return encoded
}
