package extract

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/ringfence/ringfence/internal/sample"
)

func TestTextReadsAlikeHoweverItWasSaved(t *testing.T) {
	opening := strings.Repeat("Plain words. ", 100)
	want := opening + "\n“£5”"
	for name, data := range map[string][]byte{
		"UTF-8":        []byte(want),
		"with a mark":  []byte("\ufeff" + want),
		"CRLF":         []byte(opening + "\r\n“£5”\r\n"),
		"UTF-16":       wide("\ufeff" + want),
		"Windows-1252": []byte(opening + "\n\x93\xa35\x94"),
	} {
		equal(t, name, read(t, "notes.pdf", data).Text, want)
	}
}

func TestTextThatLooksLikeSomethingElse(t *testing.T) {
	for _, text := range []string{"From: Ann\nTo: Bob\nClient: Ash\n\nA memo.", "A PDF opens with %PDF-1.4.", "<Draft> terms", "BM told us so"} {
		d := read(t, "", []byte(text))
		equal(t, text, fmt.Sprint(d.Format, " ", d.Text), "text "+text)
	}
	equal(t, "spelling", read(t, "", []byte("ﬁnal judg\u00adment\u00a010² e\u0301")).Text, "final judgment 10² é")
}

func TestWebPage(t *testing.T) {
	d := read(t, "page.txt", []byte("<!DOCTYPE html><meta charset=iso-8859-2><title>Order</title><style>p{}</style><script>x()</script>"+
		"<h1>\xa3&oacute;d\xbc</h1><ol><li><p>Pay <del>9</del><b>7</b>50\n now<ol type=a><li>net</ol><li>Costs</ol><table><tr><td>a<td>b<tr><td>c</table>"))
	equal(t, "text", flat(d), "Łódź / 1. Pay 750 now / a. net\n2. Costs / a | b\nc")
	equal(t, "the rest", fmt.Sprint(d.Title, paragraphs(d), warnings(d)), "Order[ 1 2] [tracked_changes]")
}

func TestWorkbook(t *testing.T) {
	book := excelize.NewFile()
	date, _ := book.NewStyle(&excelize.Style{NumFmt: 14})
	_, _ = book.NewSheet("Blank")
	_, _ = book.NewSheet("Costs")
	_ = book.SetSheetRow("Sheet1", "A3", &[]any{"00123.0004", nil, 45323})
	_ = book.SetCellStyle("Sheet1", "C3", "C3", date)
	_ = book.SetCellValue("Costs", "A1", 12.5)
	_ = book.AddComment("Costs", excelize.Comment{Cell: "A1", Text: "Disputed"})
	data, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	d := read(t, "", data.Bytes())
	equal(t, "text", flat(d), "Sheet: Sheet1 / 00123.0004 |  | 2024-02-01 / Sheet: Costs / 12.5\n[Comment on A1] Disputed")
	equal(t, "sheet", d.Sections[1].Page, 3)
}

func TestPDF(t *testing.T) {
	d := read(t, "", sample.PDF(
		sample.Page{Text: "The judg-\nment binds a third-\nparty, as any third-party knows."}, sample.Page{Picture: 10},
		sample.Page{Text: "A-17", Picture: 10}, sample.Page{Text: "Signed", Comment: "Query this", Field: "Ash Ltd"}))
	equal(t, "text", flat(d), "The judgment binds a third-party, as any third-party knows. / A-17 / Signed\n[Comment] Query this\nParty: Ash Ltd")
	equal(t, "pages", d.Sections, "[{0 1 } {61 3 } {67 4 }]")
	equal(t, "warnings", warnings(d), "[pages_without_text:2 pages_mostly_image:3]")
}

func TestALongPDFKeepsItsPagesInOrder(t *testing.T) {
	var pages []sample.Page
	var want []string
	for i := range 5 * pagesPerInstance {
		pages, want = append(pages, sample.Page{Text: fmt.Sprint("Page ", i), Field: "0"}), append(want, fmt.Sprintf("Page %d\nParty: 0", i))
	}
	d := read(t, "", sample.PDF(append(pages, sample.Page{Picture: 10})...))
	equal(t, "text", flat(d), strings.Join(want, " / "))
	equal(t, "warnings", warnings(d), "[pages_without_text:31]")
}

// declaring is an archive whose one part claims a size.
func declaring(size uint64) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	part, _ := w.CreateRaw(&zip.FileHeader{Name: "word/document.xml", CompressedSize64: 100, UncompressedSize64: size})
	_, _ = fmt.Fprintf(part, "%-100s", "<document><body><p><t>more than declared</t></p></body></document>")
	_ = w.Close()
	return out.Bytes()
}

func TestRefusals(t *testing.T) {
	word := sample.Word(para(run("text")))
	for name, c := range map[string]struct {
		data []byte
		code string
	}{
		"blank":            {[]byte(" \n"), Empty},
		"a scan":           {sample.PDF(sample.Page{Picture: 10}), NoTextLayer},
		"a scan in Word":   {sample.Word(para(), relations("document", `<Relationship Type="x/image" Target="a.png"/>`)), NoTextLayer},
		"a picture":        {[]byte("\x89PNG\r\n\x1a\n"), UnknownFormat},
		"a photograph":     {[]byte("\xff\xd8\xff\xe0\x00\x10JFIF\x00"), UnknownFormat},
		"a program":        {[]byte("\x7fELF\x02\x01\x01\x00"), UnknownFormat},
		"an archive":       {sample.Zip(sample.File{Name: "a.txt"}), UnknownFormat},
		"old Word":         {compound(map[string][]byte{"WordDocument": {1}}), UnknownFormat},
		"a mailbox":        {bytes.Repeat([]byte("From a@b Mon May  2 16:07:05 2005\nFrom: a@b\nTo: c@d\n\nHello\n\n"), 2), UnknownFormat},
		"a password":       {compound(map[string][]byte{"EncryptedPackage": {1}}), Encrypted},
		"S/MIME":           {sample.Mail("Sealed", "", sample.File{Name: "smime.p7m", Bytes: []byte("\x30\x80" + envelopedData)}), Encrypted},
		"half a DOCX":      {word[:len(word)/2], Damaged},
		"half a PDF":       {[]byte("%PDF-1.7\n1 0 obj"), Damaged},
		"half an RTF":      {[]byte(`{\rtf1 text`), Damaged},
		"endless nesting":  {sample.Word(strings.Repeat("<w:p>", 2*maxNesting) + strings.Repeat("</w:p>", 2*maxNesting)), Damaged},
		"a zip bomb":       {declaring(1 << 40), TooLarge},
		"a smaller bomb":   {declaring(100 << 20), TooLarge},
		"a bomb that lies": {declaring(10), Damaged},
	} {
		equal(t, name, codeOf(shared.Read(t.Context(), "file.txt", c.data)), c.code)
	}
}

func TestAFileThatExhaustsItsWorkerCostsOnlyItself(t *testing.T) {
	r := NewReader(Options{Memory: 64 << 20, Workers: 1})
	defer r.Close()
	hungry := sample.Word(strings.Repeat("<w:p/>", 3_000_000))
	equal(t, "alone", codeOf(r.Read(t.Context(), "", hungry)), TooLarge)
	d, err := r.Read(t.Context(), "", sample.Mail("Both", "", sample.File{Name: "a", Bytes: hungry}, sample.File{Name: "b", Bytes: []byte("fine")}))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "attached", fmt.Sprint(warnings(d), d.Attachments[1].Document.Text), "[a:attachment_unreadable:too_large]fine")

	_ = r.idle[0].cmd.Process.Kill()
	equal(t, "after an idle worker has died", codeOf(r.Read(t.Context(), "", []byte("fine"))), nil)
}

func TestTheDeadlineEndsAWorker(t *testing.T) {
	r := NewReader(Options{Deadline: time.Millisecond})
	defer r.Close()
	equal(t, "late", codeOf(r.Read(t.Context(), "", sample.Word(strings.Repeat("<w:p/>", 1_000_000)))), TimedOut)
	equal(t, "workers kept", len(r.idle), 0)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	equal(t, "abandoned", codeOf(shared.Read(ctx, "", []byte("text"))), context.Canceled)
}
