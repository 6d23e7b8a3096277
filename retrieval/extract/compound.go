package extract

import (
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/richardlehane/mscfb"
)

// storage is a folder of a compound file. Names are in upper case, since case does not count.
type storage struct {
	streams  map[string][]byte
	storages map[string]*storage
}

func (s *storage) child(name string) *storage {
	if s.storages[name] == nil {
		s.storages[name] = newStorage()
	}
	return s.storages[name]
}

func newStorage() *storage { return &storage{map[string][]byte{}, map[string]*storage{}} }

func (s *storage) children(prefix string) []*storage {
	var found []*storage
	for _, name := range slices.Sorted(maps.Keys(s.storages)) {
		if strings.HasPrefix(name, prefix) {
			found = append(found, s.storages[name])
		}
	}
	return found
}

func openCompound(data []byte) (*storage, bool) {
	file, err := mscfb.New(bytes.NewReader(data))
	if err != nil {
		return nil, false
	}
	root, left := newStorage(), int64(len(data))
	for _, f := range file.File[1:] {
		if f.FileInfo().IsDir() {
			continue
		}
		// Streams that share sectors could otherwise add up to any size.
		if left -= f.Size; f.Size < 0 || left < 0 {
			return nil, false
		}
		content := make([]byte, f.Size)
		if _, err := io.ReadFull(f, content); err != nil {
			return nil, false
		}
		s := root
		for _, name := range f.Path {
			s = s.child(strings.ToUpper(name))
		}
		s.streams[strings.ToUpper(f.Name)] = content
	}
	return root, true
}

// readCompound reads the container that Outlook messages share with old and encrypted Office files.
func readCompound(data []byte) (*Document, error) {
	root, ok := openCompound(data)
	if !ok {
		return nil, damaged("Outlook or Office file")
	}
	has := func(name string) bool { return root.streams[name] != nil }
	switch {
	case has("ENCRYPTEDPACKAGE") || has("DRMCONTENT"):
		return nil, encrypted()
	case has("WORDDOCUMENT"):
		return nil, unknown("a Word 97-2003 document (.doc)")
	case has("WORKBOOK") || has("BOOK"):
		return nil, unknown("an Excel 97-2003 workbook (.xls)")
	case has("__PROPERTIES_VERSION1.0"):
		return readOutlook(properties{storage: root, header: topHeader}, 0)
	}
	return nil, unknown("an Office file or object of an unknown kind")
}

// object returns the file that an embedded object wraps. Its Bytes are nil if it wraps none.
func (s *storage) object(name string) Attachment {
	if pdf := s.streams["CONTENTS"]; bytes.HasPrefix(pdf, []byte("%PDF-")) {
		return Attachment{Name: name, Bytes: pdf}
	}
	// The Packager's stream: six bytes, a name, a path, four bytes, then another path and the file, each after its length.
	native := s.streams["OLE10NATIVE"]
	label, rest, _ := bytes.Cut(native[min(6, len(native)):], []byte{0})
	_, rest, _ = bytes.Cut(rest, []byte{0})
	_, rest = counted(rest[min(4, len(rest)):])
	if file, _ := counted(rest); file != nil {
		return Attachment{Name: decode(label, ""), Bytes: file}
	}
	return Attachment{Name: name, Bytes: s.streams["PACKAGE"]}
}

func counted(data []byte) (field, rest []byte) {
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, nil
	}
	n := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:n], data[n:]
}
