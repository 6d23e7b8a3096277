package extract

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/refusal"
)

var shared = NewReader(Options{})

func TestMain(m *testing.M) {
	code := m.Run()
	shared.Close()
	os.Exit(code)
}

func read(t *testing.T, name string, data []byte) *Document {
	t.Helper()
	d, err := shared.Read(t.Context(), name, data)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func codeOf(_ *Document, err error) string {
	if r := refusal.As(err); r != nil {
		return r.Code
	}
	return fmt.Sprint(err)
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s:\n got %q\nwant %q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// flat shows paragraph breaks as slashes.
func flat(d *Document) string { return strings.ReplaceAll(d.Text, "\n\n", " / ") }

func paragraphs(d *Document) (numbers []string) {
	for _, s := range d.Sections {
		numbers = append(numbers, s.Paragraph)
	}
	return numbers
}

func warnings(d *Document) (all []string) {
	for _, w := range d.AllWarnings() {
		all = append(all, strings.Join(strings.Fields(fmt.Sprint(w.Attachment, " ", w.Code, " ", w.Reason, " ", strings.Trim(fmt.Sprint(w.Pages), "[]"))), ":"))
	}
	return all
}
