package extract

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/refusal"
)

// everything is the text of a document and its attachments, with white space made plain.
func everything(d *Document) string {
	text := d.Text
	for _, a := range d.Attachments {
		if a.Document != nil {
			text += " " + everything(a.Document)
		}
	}
	return strings.Join(strings.Fields(text), " ")
}

// TestPublicFiles reads files from other parsers' test suites, which are kept outside the repository.
func TestPublicFiles(t *testing.T) {
	dir := filepath.Join(cmp.Or(os.Getenv("RINGFENCE_TEST_DATA"), "../../../shared/data"), "files")
	manifest, err := os.ReadFile(filepath.Join(dir, "manifest.tsv"))
	if err != nil {
		t.Skipf("set RINGFENCE_TEST_DATA to a folder that has files/manifest.tsv: %v", err)
	}
	for _, row := range strings.Split(strings.TrimSpace(string(manifest)), "\n")[1:] {
		cells := strings.Split(row, "\t")
		file, special, must, mustNot, optional := cells[0], cells[1], cells[2], cells[3], cells[4]
		t.Run(file, func(t *testing.T) {
			data, err := os.ReadFile(filepath.Join(dir, file))
			if err != nil {
				t.Fatal(err)
			}
			d, err := shared.Read(t.Context(), "misnamed.txt", data)
			if must == "" {
				want := NoTextLayer
				if strings.Contains(special, "encrypted") {
					want = Encrypted
				}
				if r := refusal.As(err); r == nil || r.Code != want {
					t.Fatalf("got %v, want the refusal %s", err, want)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			text := everything(d)
			for _, phrase := range []string{must, optional} {
				if !strings.Contains(text, phrase) {
					t.Errorf("%q is missing", phrase)
				}
			}
			if mustNot != "" && strings.Contains(text, mustNot) {
				t.Errorf("%q is present", mustNot)
			}
		})
	}
}
