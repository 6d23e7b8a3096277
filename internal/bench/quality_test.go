package bench

import (
	"io"
	"math"
	"os"
	"path/filepath"
	"testing"
)

func TestQualityThroughARealServer(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"corpus.jsonl": `{"_id": "lease", "title": "Lease", "text": "The tenant may not sublet the premises."}
			{"_id": "will", "text": "The residue of the estate goes to the nephew."}
			{"_id": "blank", "text": ""}`,
		"queries.jsonl": `{"_id": "found", "text": "subletting"} {"_id": "missed", "text": "inheritance"} {"_id": "unjudged", "text": "estate"}`,
		"qrels.tsv":     "query-id\tcorpus-id\tscore\nfound\tlease\t2\nmissed\twill\t1\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	q := Quality{Cache: t.TempDir(), Progress: io.Discard, Dir: dir, Split: "test", Embedder: "none", Unjudged: "auto"}
	rows, err := q.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if len(rows) != 1 || rows[0].Queries != 2 || math.Abs(rows[0].NDCG-0.5) > 1e-12 || rows[0].Unjudged != "keep" {
		t.Errorf("got %+v", rows)
	}
	q.Split = "train"
	if _, err := q.Run(t.Context()); err == nil {
		t.Error("a missing split was accepted")
	}
}
