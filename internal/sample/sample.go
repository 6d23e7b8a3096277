// Package sample writes files for tests and benchmarks. The same arguments give the same bytes.
package sample

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
)

// File is a member of an archive, or an attachment.
type File struct {
	Name  string
	Bytes []byte
}

// Zip packs files.
func Zip(files ...File) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, f := range files {
		member, _ := w.Create(f.Name) // a buffer takes every write
		_, _ = member.Write(f.Bytes)
	}
	_ = w.Close()
	return out.Bytes()
}

// WordPart is a part of a Word document, such as "numbering", with this content under its root.
func WordPart(name, content string) File {
	return File{"word/" + name + ".xml", fmt.Appendf(nil,
		`<w:%s xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">%s</w:%[1]s>`, name, content)}
}

// Word is a DOCX with this body, less the parts that only Word itself needs.
func Word(body string, parts ...File) []byte {
	return Zip(append(parts, WordPart("document", "<w:body>"+body+"</w:body>"))...)
}

// Mail is a MIME message between fictional people.
func Mail(subject, body string, attachments ...File) []byte {
	out := fmt.Appendf(nil, "From: ann@example.com\r\nTo: bob@example.com\r\nSubject: %s\r\nMIME-Version: 1.0\r\n"+
		"Content-Type: multipart/mixed; boundary=part\r\n\r\n--part\r\nContent-Type: text/plain; charset=utf-8\r\n\r\n%s\r\n", subject, body)
	for _, a := range attachments {
		out = fmt.Appendf(out, "--part\r\nContent-Type: application/octet-stream\r\nContent-Disposition: attachment; filename=%q\r\n"+
			"Content-Transfer-Encoding: base64\r\n\r\n%s\r\n", a.Name, base64.StdEncoding.EncodeToString(a.Bytes))
	}
	return append(out, "--part--\r\n"...)
}

// Page is a page of a PDF.
type Page struct {
	// Text is ASCII, in lines.
	Text string
	// Picture is the size in bytes of an image that fills the page, as a scan does.
	Picture int
	// Comment is a sticky note, and Field the value of a form field named Party.
	Comment, Field string
}

var pdfString = strings.NewReplacer(`\`, `\\`, "(", `\(`, ")", `\)`, "\n", ") '\n(")

// PDF sets pages in Helvetica.
func PDF(pages ...Page) []byte {
	out := []byte("%PDF-1.4\n")
	var offsets []int
	object := func(format string, args ...any) string {
		offsets = append(offsets, len(out))
		out = append(fmt.Appendf(fmt.Appendf(out, "%d 0 obj\n", len(offsets)+1), format, args...), "\nendobj\n"...)
		return fmt.Sprintf("%d 0 R ", len(offsets)+1)
	}
	font := object("<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>")
	var kids, fields strings.Builder
	for _, p := range pages {
		var content, images, annotations string
		if p.Picture > 0 {
			side := min(p.Picture, 1000)
			pixels := bytes.Repeat([]byte{0xcc}, p.Picture/side*side)
			images = "/I " + object("<</Subtype/Image/Width %d/Height %d/ColorSpace/DeviceGray/BitsPerComponent 8/Length %d>>stream\n%s\nendstream",
				side, p.Picture/side, len(pixels), pixels)
			content = "q 595 0 0 842 0 0 cm /I Do Q\n"
		}
		if p.Text != "" {
			content += "BT /F 10 Tf 14 TL 50 800 Td (" + pdfString.Replace(p.Text) + ") ' ET"
		}
		if p.Comment != "" {
			annotations += object("<</Type/Annot/Subtype/Text/Rect[0 0 9 9]/Contents(%s)>>", p.Comment)
		}
		if p.Field != "" {
			field := object("<</Type/Annot/Subtype/Widget/Rect[0 0 90 9]/FT/Tx/T(Party)/V(%s)>>", p.Field)
			annotations += field
			fields.WriteString(field)
		}
		stream := object("<</Length %d>>stream\n%s\nendstream", len(content), content)
		kids.WriteString(object("<</Type/Page/Parent 1 0 R/MediaBox[0 0 595 842]/Contents %s/Annots[%s]/Resources<</Font<</F %s>>/XObject<<%s>>>>>>",
			stream, annotations, font, images))
	}
	form := ""
	if fields.Len() > 0 {
		form = "/AcroForm<</Fields[" + fields.String() + "]>>"
	}
	root := object("<</Type/Catalog/Pages 1 0 R%s>>", form)
	offsets = append([]int{len(out)}, offsets...)
	out = fmt.Appendf(out, "1 0 obj\n<</Type/Pages/Count %d/Kids[%s]>>\nendobj\n", len(pages), kids.String())
	table := len(out)
	out = fmt.Appendf(out, "xref\n0 %d\n0000000000 65535 f \n", len(offsets)+1)
	for _, offset := range offsets {
		out = fmt.Appendf(out, "%010d 00000 n \n", offset)
	}
	return fmt.Appendf(out, "trailer\n<</Size %d/Root %s>>\nstartxref\n%d\n%%%%EOF\n", len(offsets)+1, root, table)
}
