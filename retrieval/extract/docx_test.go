package extract

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/sample"
)

func run(text string) string { return "<w:r><w:t>" + text + "</w:t></w:r>" }

func para(content ...string) string { return "<w:p>" + strings.Join(content, "") + "</w:p>" }

func item(list, level int, text string) string {
	return para(fmt.Sprintf(`<w:pPr><w:numPr><w:ilvl w:val="%d"/><w:numId w:val="%d"/></w:numPr></w:pPr>`, level, list), run(text))
}

func styled(style, text string) string {
	return para(`<w:pPr><w:pStyle w:val="`+style+`"/></w:pPr>`, run(text))
}

func level(i int, format, text, more string) string {
	return fmt.Sprintf(`<w:lvl w:ilvl="%d"><w:start w:val="1"/><w:numFmt w:val="%s"/><w:lvlText w:val="%s"/>%s</w:lvl>`, i, format, text, more)
}

func instance(id, abstract int, overrides string) string {
	return fmt.Sprintf(`<w:num w:numId="%d"><w:abstractNumId w:val="%d"/>%s</w:num>`, id, abstract, overrides)
}

var (
	lists = `<w:abstractNum w:abstractNumId="1">` + level(0, "decimal", "%1.", "") + level(1, "lowerLetter", "(%2)", `<w:pStyle w:val="Sub"/>`) +
		level(2, "decimal", "%3.", `<w:lvlRestart w:val="0"/>`) + `</w:abstractNum><w:abstractNum w:abstractNumId="2">` +
		level(0, "upperRoman", "Article %1", "") + level(1, "decimalZero", "Section %1.%2", "<w:isLgl/>") +
		`</w:abstractNum><w:abstractNum w:abstractNumId="3"><w:numStyleLink w:val="List"/></w:abstractNum>` +
		instance(1, 1, "") + instance(2, 1, "") + instance(3, 1, `<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>`) +
		instance(4, 2, "") + instance(5, 3, "") + instance(6, 1, `<w:lvlOverride w:ilvl="0">`+level(0, "ordinalText", "%1:", "")+`</w:lvlOverride>`)
	styles = `<w:style w:styleId="Main"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>
		<w:style w:styleId="Child"><w:basedOn w:val="Main"/></w:style><w:style w:styleId="Sub"><w:basedOn w:val="Main"/></w:style>
		<w:style w:styleId="Quote"><w:basedOn w:val="Main"/><w:pPr><w:numPr><w:numId w:val="0"/></w:numPr></w:pPr></w:style>
		<w:style w:styleId="Loop"><w:basedOn w:val="Loop"/></w:style><w:style w:styleId="Title"><w:pPr><w:outlineLvl w:val="0"/></w:pPr></w:style>
		<w:style w:styleId="List"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>`
)

func TestWordNumbering(t *testing.T) {
	struck := `<w:p><w:pPr><w:pStyle w:val="Main"/><w:rPr><w:del/></w:rPr></w:pPr><w:del><w:r><w:delText>x</w:delText></w:r></w:del></w:p>`
	for name, c := range map[string]struct{ body, text, cited string }{
		"levels restart":            {item(1, 0, "A") + item(1, 1, "B") + item(1, 1, "C") + item(1, 0, "D") + item(1, 1, "E"), "1. A / (a) B / (b) C / 2. D / (a) E", "[1 2]"},
		"unless told not to":        {item(1, 0, "A") + item(1, 2, "B") + item(1, 0, "C") + item(1, 2, "D"), "1. A / 1. B / 2. C / 2. D", "[1 2]"},
		"lists share a count":       {item(1, 0, "A") + item(2, 0, "B") + item(5, 0, "C"), "1. A / 2. B / 3. C", "[1 2 3]"},
		"an override restarts once": {item(1, 0, "A") + item(3, 0, "B") + item(3, 0, "C") + item(6, 0, "D"), "1. A / 7. B / 8. C / Ninth: D", "[1 7 8]"},
		"legal format":              {item(4, 0, "A") + item(4, 0, "B") + item(4, 1, "C"), "Article I A / Article II B / Section 2.01 C", "[Article I Article II Section 2.01]"},
		"styles":                    {styled("Child", "A") + styled("Sub", "B") + styled("Quote", "45. C") + styled("Loop", "D") + styled("Title", "E") + styled("Main", "F"), "1. A / (a) B / 45. C / D / E / 2. F", "[1  2]"},
		"a deleted paragraph":       {item(1, 0, "A") + struck + item(1, 0, "B"), "1. A / 2. B", "[1 2]"},
		"typed":                     {para(run("1.\tA")) + para(run("2019. B")) + para(run("2.\tC")), "1.\tA / 2019. B / 2.\tC", "[1 2]"},
	} {
		d := read(t, "", sample.Word(c.body, sample.WordPart("numbering", lists), sample.WordPart("styles", styles)))
		equal(t, name, flat(d), c.text)
		equal(t, name, paragraphs(d), c.cited)
	}
}

func TestNumerals(t *testing.T) {
	got := []string{numeral(28, "lowerLetter"), numeral(1994, "upperRoman"), numeral(12, "ordinal"), numeral(22, "ordinal"),
		numeral(40, "ordinalText"), numeral(85, "cardinalText"), numeral(-1, "lowerRoman")}
	equal(t, "numerals", got, "[bb MCMXCIV 12th 22nd Fortieth Eighty-five -1]")
}

func fieldMark(kind string) string { return `<w:r><w:fldChar w:fldCharType="` + kind + `"/></w:r>` }

func TestWordContentIsReadOnce(t *testing.T) {
	box := "<w:txbxContent>" + para(run("boxed")) + "</w:txbxContent>"
	cell := func(text string) string { return "<w:tc>" + para(run(text)) + "</w:tc>" }
	for name, c := range map[string]struct{ body, text, warnings string }{
		"a changed figure": {para(run("Pay £"), `<w:del><w:r><w:delText>900</w:delText></w:r></w:del><w:ins>`, run("750"), "</w:ins>"), "Pay £750", "[tracked_changes]"},
		"a move":           {para("<w:moveFrom>", run("one "), "</w:moveFrom>", run("two "), "<w:moveTo>", run("one"), "</w:moveTo>"), "two one", "[tracked_changes]"},
		"a deleted row":    {"<w:tbl><w:tr>" + cell("a") + cell("b") + "</w:tr><w:tr><w:trPr><w:del/></w:trPr>" + cell("x") + "</w:tr><w:tr>" + cell("c") + "</w:tr></w:tbl>", "a | b\nc", "[tracked_changes]"},
		"a text box":       {para(run("un"), "<mc:AlternateContent><mc:Choice>"+box+"</mc:Choice><mc:Fallback>"+box+"</mc:Fallback></mc:AlternateContent>", run("broken")), "unbroken / boxed", "[]"},
		"content controls": {"<w:sdt><w:sdtContent>" + para(run("filled")) + "</w:sdtContent></w:sdt><w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>" + para(run("Click here")) + "</w:sdtContent></w:sdt>", "filled", "[]"},
		"nested fields": {para(fieldMark("begin"), "<w:r><w:instrText>IF</w:instrText></w:r>", fieldMark("begin"), fieldMark("separate"), run("x"), fieldMark("end"),
			fieldMark("separate"), run("clause 4"), fieldMark("end")), "clause 4", "[]"},
		"a tick box":  {para(`<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData></w:fldChar></w:r>`, fieldMark("end"), run(" Agreed")), "☒ Agreed", "[]"},
		"hidden text": {para("<w:r><w:rPr><w:vanish/></w:rPr><w:t>unseen</w:t></w:r>"), "unseen", "[hidden_text]"},
	} {
		d := read(t, "", sample.Word(c.body))
		equal(t, name, flat(d), c.text)
		equal(t, name, warnings(d), c.warnings)
	}
}

func relations(part, content string) sample.File {
	return sample.File{Name: "word/_rels/" + part + ".xml.rels", Bytes: []byte("<Relationships>" + content + "</Relationships>")}
}

func TestWordNotesAndMargins(t *testing.T) {
	d := read(t, "", sample.Word(
		para(run("Held"), `<w:del><w:r><w:footnoteReference w:id="3"/></w:r></w:del><w:r><w:footnoteReference w:id="9"/></w:r>`, run(" so."))+
			para(run("Next"), `<w:r><w:endnoteReference w:id="1"/><w:commentReference w:id="1"/></w:r>`),
		sample.WordPart("footnotes", `<w:footnote w:id="3">`+para(run("dropped"))+`</w:footnote><w:footnote w:id="9">`+
			para(`<w:hyperlink r:id="a">`, run("Ash v Birch"), "</w:hyperlink>")+"</w:footnote>"),
		relations("footnotes", `<Relationship Id="a" Type="x/hyperlink" Target="https://example.com/1" TargetMode="External"/>`),
		sample.WordPart("endnotes", `<w:endnote w:id="1">`+para(run("Last"))+"</w:endnote>"),
		sample.WordPart("comments", `<w:comment w:id="1" w:author="Ann">`+para(run("Check"))+"</w:comment>"),
		relations("document", `<Relationship Type="x/header" Target="h1.xml"/><Relationship Type="x/header" Target="/word/h2.xml"/>
			<Relationship Type="x/footer" Target="f.xml"/><Relationship Type="x/aFChunk" Target="chunk.htm"/>`),
		sample.WordPart("h1", para(run("Draft"))), sample.WordPart("h2", para(run("Draft"))), sample.WordPart("f", "<w:p>"),
		sample.File{Name: "word/chunk.htm", Bytes: []byte("<p>Merged in")}))
	equal(t, "text", flat(d), "Held so. / [Footnote 1] Ash v Birch <https://example.com/1> / Next / [Endnote i] Last / [Comment by Ann] Check / Draft")
	equal(t, "warnings", warnings(d), "[tracked_changes part_unreadable]")
	equal(t, "embedded", d.Attachments[0].Document.Text, "Merged in")
}

func TestFilesInsertedInWordAreAttachments(t *testing.T) {
	packaged := "\x00\x00\x00\x00\x02\x00note.txt\x00C:\\note.txt\x00\x00\x00\x03\x00\x02\x00\x00\x00x\x00\x05\x00\x00\x00Hello"
	d := read(t, "", sample.Word(para(run("See")),
		relations("document", `<Relationship Type="x/oleObject" Target="a.bin"/><Relationship Type="x/oleObject" Target="b.bin"/>`),
		sample.File{Name: "word/a.bin", Bytes: compound(map[string][]byte{"\x01Ole10Native": []byte(packaged)})},
		sample.File{Name: "word/b.bin", Bytes: compound(map[string][]byte{"CONTENTS": sample.PDF(sample.Page{Text: "Exhibit"})})}))
	equal(t, "text", everything(d), "See Hello Exhibit")
	equal(t, "name", d.Attachments[0].Name, "note.txt")
}
