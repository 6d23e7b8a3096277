package extract

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/internal/sample"
)

// holds checks what storage relies on. It parses in this process, where a panic fails the test.
func holds(t *testing.T, data []byte) {
	if bytes.Contains(data, []byte("%PDF-")) {
		return // PDFium has fuzzers of its own
	}
	d, err := new(parser).parse("", data)
	if err != nil {
		if refusal.As(err) == nil {
			t.Fatalf("not a refusal: %v", err)
		}
		return
	}
	all := d.Title + "\n" + d.Text
	for _, a := range d.Attachments {
		all += "\n" + a.Name
	}
	previous := -1
	for i, s := range d.Sections {
		if s.Start <= previous || (i == 0 && s.Start != 0) || s.Start >= len(d.Text) || !utf8.RuneStart(d.Text[s.Start]) {
			t.Fatalf("sections %v do not divide %q", d.Sections, d.Text)
		}
		previous, all = s.Start, all+"\n"+s.Paragraph
	}
	if !utf8.ValidString(all) || strings.ContainsAny(all, "\x00\r") {
		t.Fatalf("cannot be stored: %q", all)
	}
}

func FuzzFile(f *testing.F) {
	f.Add(sample.Mail("Subject", "Body", sample.File{Name: "a.txt", Bytes: []byte("note")}))
	f.Add([]byte("<html><ol start=3 type=i><li value=9>One<pre> x </pre><table><td>a"))
	f.Add([]byte("# Terms\n1. One\n1.1 Two\n[2] Three"))
	f.Fuzz(holds)
}

func FuzzOutlook(f *testing.F) {
	f.Add(outlookSample())
	f.Fuzz(func(t *testing.T, data []byte) {
		holds(t, data)
		(&storage{streams: map[string][]byte{"OLE10NATIVE": data}}).object("")
	})
}

func FuzzWord(f *testing.F) {
	f.Add(item(3, 0, "A")+item(4, 1, "B")+styled("Sub", "C")+para(fieldMark("begin"), fieldMark("end"), `<w:footnoteReference w:id="1"/>`),
		lists, styles, `<w:footnote w:id="1">`+para(`<w:footnoteReference w:id="1"/>`, run("note"))+"</w:footnote>")
	f.Fuzz(func(t *testing.T, body, lists, styles, notes string) {
		holds(t, sample.Word(body, sample.WordPart("numbering", lists), sample.WordPart("styles", styles), sample.WordPart("footnotes", notes)))
	})
}

func FuzzRTF(f *testing.F) {
	f.Add([]byte(packedRTF))
	f.Add([]byte(`{\fonttbl{\f1\fcharset128 x;}}\f1\'93\uc2\u-3?{\footnote a\par}\bin1 x{\*\shpinst b}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		holds(t, unpackRTF(data))
		holds(t, append([]byte(`{\rtf1`), data...))
	})
}
