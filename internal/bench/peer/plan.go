package peer

import (
	"context"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ringfence/ringfence/internal/bench/corpus"
)

// Plan is one way to make the peer search.
type Plan struct {
	Name string
	// ranking selects id and score, best first. It sees the person as $1, the
	// query's words as $2 and its vector as $3, and has one %d for its length.
	ranking  string
	settings map[string]string
}

// cleared lists the matters that the person may see now.
const cleared = `SELECT c.matter FROM clearances c WHERE c.person = $1
	AND (c.valid_from IS NULL OR c.valid_from <= now()) AND (c.valid_until IS NULL OR c.valid_until > now())
	AND c.matter NOT IN (SELECT matter FROM screens WHERE person = $1)`

const withinCeiling = `t.classification <= (SELECT ceiling FROM people WHERE id = $1 AND active)`

// The ways to apply clearances to the rows of t. "IS TRUE" and "OFFSET 0" keep
// the planner from turning one into another.
const (
	byMatter = `t.matter = ANY (ARRAY(` + cleared + `))`
	hashed   = `(t.matter IN (` + cleared + `)) IS TRUE`
	probed   = `EXISTS (` + cleared + ` AND c.matter = t.matter OFFSET 0)`
)

// Exact scans the vectors of the person's matters.
func Exact() Plan {
	// Negating the distance keeps the HNSW index out of the plan.
	return Plan{Name: "pgvector exact", ranking: `SELECT id, -(embedding <#> $3) AS score FROM vectors t
		WHERE ` + byMatter + ` AND ` + withinCeiling + ` ORDER BY score DESC LIMIT %d`}
}

// HNSW returns iterative scans in rising order of effort, for a reader who
// sees the given share. The plans of one rung give the same results.
func HNSW(g Graph, share float64) [][]Plan {
	var ladder [][]Plan
	for _, effort := range []int{40, 60, 90, 130, 200, 300, 450, 700, 1000, 1500, 2500, 4000, 8000} {
		// Past pgvector's largest ef_search, asking for more rows keeps the scan going.
		ef, rows := min(effort, 1000), 0
		name := fmt.Sprintf("pgvector hnsw m=%d ef=%d", g.M, ef)
		if effort > ef {
			rows = int(share * float64(effort))
			name += fmt.Sprintf(" rows=%d", rows)
		}
		settings := map[string]string{
			"hnsw.ef_search": fmt.Sprint(ef), "hnsw.iterative_scan": "relaxed_order",
			"hnsw.max_scan_tuples": "200000", "hnsw.scan_mem_multiplier": "8", "enable_seqscan": "off",
		}
		var rung []Plan
		for _, filter := range [][2]string{{"hashed", hashed}, {"probed", probed}} {
			rung = append(rung, Plan{Name: name + " " + filter[0], settings: settings, ranking: fmt.Sprintf(
				`SELECT id, -distance AS score FROM (SELECT id, embedding <#> $3 AS distance FROM vectors t
				WHERE %s AND %s ORDER BY distance LIMIT greatest(%d, %%[1]d)) near ORDER BY score DESC LIMIT %%[1]d`,
				filter[1], withinCeiling, rows)})
		}
		ladder = append(ladder, rung)
	}
	return ladder
}

// AnyTerm returns full-text searches that, like BM25, rank every passage that
// has any of the query's words. All give the same results.
func AnyTerm() []Plan {
	return fullText("any-term", `(SELECT replace(plainto_tsquery('english', $2)::text, ' & ', ' | ')::tsquery)`)
}

// AllTerms returns searches for passages that have every word. That is less
// work, and finds less.
func AllTerms() []Plan { return fullText("all-terms", `(SELECT plainto_tsquery('english', $2))`) }

func fullText(form, query string) []Plan {
	plan := func(how, condition string, settings map[string]string) Plan {
		return Plan{Name: "postgres " + form + " " + how, settings: settings, ranking: `SELECT id, ts_rank(words, ` + query + `) AS score
			FROM terms t WHERE ` + condition + ` AND ` + withinCeiling + ` ORDER BY score DESC, id LIMIT %d`}
	}
	matches := `words @@ ` + query
	return []Plan{
		plan("gin", matches+` AND `+hashed, map[string]string{"enable_seqscan": "off"}),
		// Dear pages make the planner intersect the two indexes before it reads a row.
		plan("gin+btree", matches+` AND `+byMatter, map[string]string{"enable_seqscan": "off", "cpu_tuple_cost": "100"}),
		plan("btree", `(`+matches+`) IS TRUE AND `+byMatter, nil),
	}
}

// fusionDepth is how much of each ranking a hybrid search takes.
const fusionDepth = 2 * corpus.TopK

// Hybrid fuses two rankings by reciprocal rank.
func Hybrid(vector, keyword Plan) Plan {
	settings := map[string]string{}
	maps.Copy(settings, vector.settings)
	maps.Copy(settings, keyword.settings)
	leg := func(p Plan) string {
		return `SELECT id, row_number() OVER (ORDER BY score DESC) AS place FROM (` + fmt.Sprintf(p.ranking, fusionDepth) + `) leg`
	}
	return Plan{Name: vector.Name + " + " + keyword.Name, settings: settings, ranking: `SELECT id, sum(1 / (60 + place::float8)) AS score
		FROM (` + leg(vector) + ` UNION ALL ` + leg(keyword) + `) legs GROUP BY id ORDER BY score DESC LIMIT %d`}
}

func (p Plan) statement() string {
	return `WITH hits AS MATERIALIZED (` + fmt.Sprintf(p.ranking, corpus.TopK) + `),
		logged AS (INSERT INTO log (person, passages) SELECT $1, array_agg(id) FROM hits)
		SELECT (SELECT text FROM passages WHERE id = hits.id), id, score FROM hits ORDER BY score DESC`
}

// Session is one client's connection, with a plan prepared on it.
type Session struct{ conn *pgconn.PgConn }

// Open connects, and plans the search once for all who will ask it.
func (p Plan) Open(ctx context.Context, url string) (*Session, error) {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	maps.Copy(config.RuntimeParams, p.settings)
	config.RuntimeParams["plan_cache_mode"] = "force_generic_plan"
	// Enough for a bitmap of every match to stay exact.
	config.RuntimeParams["work_mem"] = "64MB"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := conn.Exec(ctx, "PREPARE search (text, text, halfvec) AS "+p.statement()).Close(); err != nil {
		_ = conn.Close(ctx)
		return nil, fmt.Errorf("%s: %w", p.Name, err)
	}
	return &Session{conn}, nil
}

// Query is a search's parameters, encoded once.
type Query struct{ words, vector []byte }

// NewQuery encodes a query.
func NewQuery(words string, vector []float32) Query { return Query{[]byte(words), halfvec(vector)} }

var binaryFormat = []int16{1}

// Search runs one search and commits its log row. It returns the passages'
// text only if keep is set.
func (s *Session) Search(person string, q Query, keep bool) (texts []string, err error) {
	rows := s.conn.ExecPrepared(context.Background(), "search", [][]byte{[]byte(person), q.words, q.vector}, binaryFormat, binaryFormat)
	for rows.NextRow() {
		if keep {
			texts = append(texts, string(rows.Values()[0]))
		}
	}
	_, err = rows.Close()
	return texts, err
}

// Close ends the session.
func (s *Session) Close() error { return s.conn.Close(context.Background()) }
