package extract

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/ringfence/ringfence/internal/textfile"
)

// What an Office file may unpack to. The sizes that it declares are checked first, and archive/zip holds it to them.
const (
	maxUnpacked = 1 << 30
	maxMarkup   = 256 << 20
	maxNesting  = 1000
)

// office is an Office Open XML package, by lower-case part name.
type office map[string]*zip.File

func readOffice(data []byte) (*Document, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, damaged("ZIP or Office file")
	}
	o := office{}
	var unpacked, markup uint64
	for _, f := range archive.File {
		name, size := strings.ToLower(strings.ReplaceAll(f.Name, `\`, "/")), min(f.UncompressedSize64, maxUnpacked+1)
		o[name] = f
		if unpacked += size; strings.HasSuffix(name, ".xml") {
			markup += size
		}
		switch {
		case f.Flags&1 != 0:
			return nil, encrypted()
		case unpacked > maxUnpacked || markup > maxMarkup:
			return nil, tooLarge("the file unpacks to more than %d MiB, or %d MiB of XML", maxUnpacked>>20, maxMarkup>>20)
		case size > 64<<20 && size/500 > f.CompressedSize64:
			return nil, tooLarge("a part of the file unpacks to more than 500 times its size")
		}
	}
	main := "word/document.xml"
	for _, r := range o.relations("") {
		if r.kind == "officeDocument" {
			main = r.target
		}
	}
	switch {
	case strings.HasPrefix(main, "ppt/"):
		return nil, unknown("a PowerPoint presentation")
	case o[main] == nil || !strings.HasSuffix(main, ".xml"):
		return nil, unknown("a ZIP archive, or a document in an unknown format")
	case strings.Contains(main, "workbook"):
		return readWorkbook(o, data)
	}
	return readWord(o, main)
}

// relation leads from one part to another, or to an address outside.
type relation struct {
	id, kind, target string
	external         bool
}

func (o office) relations(part string) []relation {
	dir, base := path.Split(part)
	root, _ := o.tree(dir + "_rels/" + base + ".rels") // a part need have none
	var found []relation
	for _, n := range root.all() {
		r := relation{n.attr("Id"), path.Base(n.attr("Type")), n.attr("Target"), n.attr("TargetMode") == "External"}
		if !r.external {
			if !path.IsAbs(r.target) {
				r.target = path.Join("/", dir, r.target)
			}
			r.target = strings.ToLower(r.target[1:])
		}
		found = append(found, r)
	}
	return found
}

func (o office) bytes(part string) ([]byte, error) {
	if o[part] == nil {
		return nil, errors.New("no such part")
	}
	r, err := o[part].Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

func (o office) tree(part string) (*node, error) {
	data, err := o.bytes(part)
	if err != nil {
		return nil, err
	}
	return parseXML(data)
}

// node is an XML element, known by its local name alone, so that Strict and Transitional files read alike.
// A nil node has no children or attributes.
type node struct {
	name, text string
	attrs      []xml.Attr
	children   []*node
}

func parseXML(data []byte) (*node, error) {
	decoder := xml.NewDecoder(textfile.Reader(bytes.NewReader(data)))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // parts are UTF-8 or UTF-16
	open := []*node{{}}
	var text []byte
	for {
		token, err := decoder.RawToken()
		if err != nil {
			return nil, err
		}
		top := open[len(open)-1]
		switch t := token.(type) {
		case xml.StartElement:
			if len(open) > maxNesting {
				return nil, errors.New("nested too deeply")
			}
			n := &node{name: t.Name.Local, attrs: t.Attr}
			top.children, open, text = append(top.children, n), append(open, n), text[:0]
		case xml.CharData:
			text = append(text, t...)
		case xml.EndElement:
			if t.Name.Local != top.name || len(open) == 1 {
				return nil, errors.New("mismatched tags")
			}
			top.text, text = string(text), text[:0]
			if open = open[:len(open)-1]; len(open) == 1 {
				return top, nil
			}
		}
	}
}

func (n *node) all() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

// at follows a path of children.
func (n *node) at(names ...string) *node {
	if len(names) == 0 {
		return n
	}
	for _, child := range n.all() {
		if child.name == names[0] {
			return child.at(names[1:]...)
		}
	}
	return nil
}

func (n *node) attr(name string) string {
	if n != nil {
		for _, a := range n.attrs {
			if a.Name.Local == name {
				return a.Value
			}
		}
	}
	return ""
}

func (n *node) value(names ...string) string { return n.at(names...).attr("val") }

func (n *node) number(otherwise int, names ...string) int {
	if v, err := strconv.Atoi(n.value(names...)); err == nil {
		return v
	}
	return otherwise
}

// on reads a switch, which is on by being present.
func (n *node) on(names ...string) bool {
	v := n.value(names...)
	return n.at(names...) != nil && v != "0" && v != "false" && v != "off"
}

// each visits the outermost descendants that have the name.
func (n *node) each(name string, visit func(*node)) {
	for _, child := range n.all() {
		if child.name == name {
			visit(child)
		} else {
			child.each(name, visit)
		}
	}
}
