package peer

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/qdrant/go-client/qdrant"

	"github.com/ringfence/ringfence/internal/bench/corpus"
)

// LoadBesideQdrant builds what the Qdrant peer keeps in Postgres, which needs no extension.
func LoadBesideQdrant(ctx context.Context, url string, f *corpus.Firm, progress io.Writer) error {
	return build(ctx, url, f, progress, step{true, "matters", "matters", sql(ctx, fmt.Sprintf(
		"CREATE TABLE matters (id int PRIMARY KEY); INSERT INTO matters SELECT generate_series(0, %d)", corpus.Matters-1))})
}

// QdrantSession is one client's connection to the Postgres beside a collection.
type QdrantSession struct {
	collection Collection
	conn       *pgx.Conn
}

// Open connects to Postgres, which plans each statement once.
func (c Collection) Open(ctx context.Context, url string) (*QdrantSession, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["plan_cache_mode"] = "force_generic_plan"
	conn, err := pgx.ConnectConfig(ctx, config)
	return &QdrantSession{c, conn}, err
}

// Close ends the session.
func (s *QdrantSession) Close() error { return s.conn.Close(context.Background()) }

// View is what a person may see, as a filter.
type View struct {
	// whole names the matters in one condition. apart gives each allowed matter its own, which spares a
	// scan from putting every point through a hash set, but makes each test of a single point dearer.
	whole, apart func() *qdrant.Filter
	blind        bool
	// lastMatter bounds a deny list, which says nothing of a matter opened after it was made.
	lastMatter int32
}

const topClassification = 3

// View looks up a person's clearances.
func (s *QdrantSession) View(ctx context.Context, person string) (View, error) {
	var ceiling, lastMatter int32
	var matters []int32
	err := s.conn.QueryRow(ctx, `SELECT ceiling, ARRAY(`+cleared+`), (SELECT max(id) FROM matters) FROM people WHERE id = $1 AND active`,
		person).Scan(&ceiling, &matters, &lastMatter)
	return newView(matters, lastMatter, ceiling), err
}

// newView takes the shorter of an allow list and a deny list. It leaves out a ceiling that excludes
// nothing, because a second condition makes Qdrant test each point of a scan.
func newView(matters []int32, lastMatter, ceiling int32) View {
	allow := 2*len(matters) <= int(lastMatter)
	isCleared := make([]bool, lastMatter+1)
	for _, m := range matters {
		isCleared[m] = true
	}
	var listed []int64
	for m, is := range isCleared {
		if is == allow {
			listed = append(listed, int64(m))
		}
	}
	filter := func(apart bool) func() *qdrant.Filter {
		return sync.OnceValue(func() *qdrant.Filter {
			var f qdrant.Filter
			switch {
			case allow && apart:
				for _, m := range listed {
					f.Should = append(f.Should, qdrant.NewMatchInt(matterField, m))
				}
			case allow:
				f.Must = append(f.Must, qdrant.NewMatchInts(matterField, listed...))
			case len(listed) > 0:
				f.MustNot = append(f.MustNot, qdrant.NewMatchInts(matterField, listed...))
			}
			if ceiling < topClassification {
				f.Must = append(f.Must, qdrant.NewRange(classificationField, &qdrant.Range{Lte: new(float64(ceiling))}))
			}
			return &f
		})
	}
	return View{filter(false), filter(true), len(matters) == 0, lastMatter}
}

func (v View) filter(apart bool) *qdrant.Filter {
	if apart {
		return v.apart()
	}
	return v.whole()
}

// Search looks up clearances, asks Qdrant, and then loads the text and commits a log row in one statement.
func (s *QdrantSession) Search(ctx context.Context, p QdrantPlan, person, words string, vector []float32) ([]string, error) {
	view, err := s.View(ctx, person)
	if err != nil {
		return nil, err
	}
	passages, err := s.collection.Query(ctx, p, view, words, vector)
	if err != nil {
		return nil, err
	}
	rows, _ := s.conn.Query(ctx, `WITH logged AS (INSERT INTO log (person, passages) VALUES ($1, $2))
		SELECT text FROM passages WHERE id = ANY ($2) AND matter <= $3 ORDER BY array_position($2, id)`, person, passages, view.lastMatter)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
