// Package dump copies every table and sequence of a schema to a stream, and back into the same schema made afresh.
//
// It finds them in the catalogue, uses COPY alone, and holds one frame in memory however large the database is. A
// stream that was cut short, added to or altered by accident is refused.
package dump

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/database"
)

// contents is the section that says what follows: one section for each table, in COPY's binary format.
type contents struct {
	Tables    []table    `json:"tables"`
	Sequences []sequence `json:"sequences"`
}

type table struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
}

type sequence struct {
	Name string `json:"name"`
	Last int64  `json:"last"`
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func (t table) copySQL(direction string) string {
	columns := make([]string, len(t.Columns))
	for i, name := range t.Columns {
		columns[i] = quote(name)
	}
	return `copy ` + quote(t.Name) + ` (` + strings.Join(columns, ", ") + `) ` + direction + ` (format binary)`
}

// own holds for a row c of pg_class that is in the current schema, and no extension's.
const own = `c.relnamespace = (select oid from pg_namespace where nspname = current_schema())
	and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')`

func tables(ctx context.Context, tx pgx.Tx) ([]table, error) {
	return database.All[table](ctx, tx, `select relname::text, array(select attname::text from pg_attribute
		where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated = '' order by attnum)
		from pg_class c where relkind = 'r' and `+own+` order by relname`)
}

// settle keeps a server's defaults from ending a long copy, recoding its text or hiding rows from it.
func settle(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `set local client_encoding = 'UTF8'; set local row_security = off; select set_config(name, '0', true) from pg_settings
		where name in ('statement_timeout', 'lock_timeout', 'idle_in_transaction_session_timeout', 'transaction_timeout')`)
	return err
}

// Tables writes the rest of the dump: the tables as tx sees them, but for those omitted, and the sequences.
func (w *Writer) Tables(ctx context.Context, tx pgx.Tx, omit ...string) (rows int64, err error) {
	if err := settle(ctx, tx); err != nil {
		return 0, err
	}
	var c contents
	if c.Tables, err = tables(ctx, tx); err != nil {
		return 0, err
	}
	c.Tables = slices.DeleteFunc(c.Tables, func(t table) bool { return slices.Contains(omit, t.Name) })
	// Sequences ignore snapshots, so these are at or past every value in the rows.
	c.Sequences, err = database.All[sequence](ctx, tx, `select * from (select relname::text, pg_sequence_last_value(oid) as last
		from pg_class c where relkind = 'S' and `+own+` offset 0) s where last is not null order by 1`)
	if err != nil {
		return 0, err
	}
	if err := w.Value(c); err != nil {
		return 0, err
	}
	for _, t := range c.Tables {
		err := w.section(func(to io.Writer) error {
			tag, err := tx.Conn().PgConn().CopyTo(ctx, to, t.copySQL("to stdout"))
			rows += tag.RowsAffected()
			return err
		})
		if err != nil {
			return 0, fmt.Errorf("copy the table %s: %w", t.Name, err)
		}
	}
	return rows, nil
}

// Tables reads the rest of the dump into a schema that has just been made. It returns the names of the dump's tables
// that the schema lacks, which somebody else must have put in the database.
func (r *Reader) Tables(ctx context.Context, tx pgx.Tx) (rows int64, foreign []string, err error) {
	var c contents
	if err := r.Value(&c); err != nil {
		return 0, nil, err
	}
	if err := settle(ctx, tx); err != nil {
		return 0, nil, err
	}
	known, err := tables(ctx, tx)
	if err != nil {
		return 0, nil, err
	}
	after, err := loosen(ctx, tx)
	if err != nil {
		return 0, nil, err
	}
	for _, t := range c.Tables {
		err := r.section(func(from io.Reader) error {
			if !slices.ContainsFunc(known, func(k table) bool { return k.Name == t.Name }) {
				foreign = append(foreign, t.Name)
				return nil
			}
			loaded, err := load(ctx, tx, t, from)
			rows, after = rows+loaded, append(after, `analyze `+quote(t.Name))
			return err
		})
		if err != nil {
			return 0, nil, err
		}
	}
	if err := r.end(); err != nil {
		return 0, nil, err
	}
	for _, s := range c.Sequences {
		if _, err := tx.Exec(ctx, `select setval(to_regclass($1), $2)`, quote(s.Name), s.Last); err != nil {
			return 0, nil, err
		}
	}
	_, err = tx.Exec(ctx, strings.Join(after, ";"))
	return rows, foreign, err
}

// loosen drops foreign keys and secondary indexes, so that tables load fast and in any order, and returns the
// statements that make them again.
func loosen(ctx context.Context, tx pgx.Tx) (remake []string, err error) {
	found, err := database.All[struct{ Drop, Make string }](ctx, tx, `
		select format('alter table %I drop constraint %I', relname, conname), format('alter table %I add constraint %I %s', relname, conname, pg_get_constraintdef(k.oid))
		from pg_constraint k join pg_class c on c.oid = conrelid where contype = 'f' and `+own+`
		union all select format('drop index %I', relname), pg_get_indexdef(c.oid)
		from pg_class c where relkind = 'i' and `+own+` and not exists (select from pg_constraint where conindid = c.oid)`)
	for _, f := range found {
		if _, err := tx.Exec(ctx, f.Drop); err != nil {
			return nil, err
		}
		remake = append(remake, f.Make)
	}
	return remake, err
}

func load(ctx context.Context, tx pgx.Tx, t table, from io.Reader) (int64, error) {
	// A migration may have put rows in. Append-only tables refuse even a delete of none.
	seeded, err := database.Exists(ctx, tx, `select from `+quote(t.Name)+` limit 1`)
	if err == nil && seeded {
		_, err = tx.Exec(ctx, `delete from `+quote(t.Name))
	}
	if err != nil {
		return 0, err
	}
	tag, err := tx.Conn().PgConn().CopyFrom(ctx, from, t.copySQL("from stdin"))
	if err != nil {
		return 0, fmt.Errorf("load the table %s: %s", t.Name, database.Redact(err))
	}
	return tag.RowsAffected(), nil
}
