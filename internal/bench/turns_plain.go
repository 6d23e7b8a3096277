package bench

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/internal/localpg"
)

// plainTurn is a turn as an application with no walls would keep it.
type plainTurn struct {
	ID        int64     `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	turn
}

// servePlain serves the same turns from one table, with one statement a
// request: no token, clearance, label or record of who read what.
func (t *Turns) servePlain(ctx context.Context, dir string, postgres localpg.Options, c *chambers) (addr string, stop func() error, err error) {
	database, err := localpg.Start(ctx, dir, postgres)
	if err != nil {
		return "", nil, err
	}
	pool, err := pgxpool.New(ctx, database.URL()+"&pool_max_conns=16")
	if err != nil {
		return "", nil, errors.Join(err, database.Stop())
	}
	stopDatabase := func() error {
		pool.Close()
		return database.Stop()
	}
	if err := errors.Join(t.loadPlain(ctx, pool, c), settle(ctx, database.URL())); err != nil {
		return "", nil, errors.Join(err, stopDatabase())
	}
	addr, stopHTTP, err := listen(plainHandler(pool))
	if err != nil {
		return "", nil, errors.Join(err, stopDatabase())
	}
	return addr, func() error { return errors.Join(stopHTTP(), stopDatabase()) }, nil
}

func (t *Turns) loadPlain(ctx context.Context, pool *pgxpool.Pool, c *chambers) error {
	_, err := pool.Exec(ctx, `CREATE TABLE turns (
		conversation text, id bigint GENERATED ALWAYS AS IDENTITY, created_at timestamptz NOT NULL DEFAULT now(),
		question text NOT NULL, answer text NOT NULL, sources text[] NOT NULL, cited text[] NOT NULL,
		PRIMARY KEY (conversation, id))`)
	if err != nil {
		return err
	}
	for length, ids := range c.byLength() {
		_, err := pool.CopyFrom(ctx, pgx.Identifier{"turns"}, []string{"conversation", "question", "answer", "sources", "cited"},
			pgx.CopyFromSlice(len(ids)*length, func(n int) ([]any, error) {
				body := t.turn(c, n/length, n%length)
				return []any{ids[n/length], body.Question, body.Answer, body.Sources, body.Cited}, nil
			}))
		if err != nil {
			return err
		}
	}
	return nil
}

func plainHandler(pool *pgxpool.Pool) http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, answer func(*http.Request) (any, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			reply, err := answer(r)
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(reply)
		})
	}
	route("POST "+turnsPath("{id}"), func(r *http.Request) (any, error) {
		var t plainTurn
		if err := json.NewDecoder(r.Body).Decode(&t); err != nil {
			return nil, err
		}
		err := pool.QueryRow(r.Context(), `INSERT INTO turns (conversation, question, answer, sources, cited)
			VALUES ($1, $2, $3, $4, $5) RETURNING id, created_at`,
			r.PathValue("id"), t.Question, t.Answer, t.Sources, t.Cited).Scan(&t.ID, &t.CreatedAt)
		return t, err
	})
	route("GET /v1/conversations/{id}", func(r *http.Request) (any, error) {
		rows, _ := pool.Query(r.Context(), `SELECT id, created_at, question, answer, sources, cited
			FROM turns WHERE conversation = $1 ORDER BY id LIMIT $2`, r.PathValue("id"), shortTurns)
		turns, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (t plainTurn, err error) {
			err = row.Scan(&t.ID, &t.CreatedAt, &t.Question, &t.Answer, &t.Sources, &t.Cited)
			return t, err
		})
		return Object{"turns": turns}, err
	})
	return mux
}
