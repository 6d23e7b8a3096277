package extract

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/ringfence/ringfence/internal/sample"
)

func TestMailBodies(t *testing.T) {
	multipart := func(kind string, parts ...string) string {
		return "Content-Type: multipart/" + kind + "; boundary=b\n\n--b\n" + strings.Join(parts, "\n--b\n") + "\n--b--\n"
	}
	const html = "Content-Type: text/html\n\n"
	for name, c := range map[string]struct{ rest, text, warnings string }{
		"a declared charset":   {"Content-Type: text/plain; charset=koi8-r\nContent-Transfer-Encoding: quoted-printable\n\n=C9=D3=\n=CB", "иск", "[]"},
		"wrongly called ASCII": {"Content-Type: text/plain; charset=US-ASCII\n\n£5", "£5", "[]"},
		"none declared":        {"\n\xa35", "£5", "[]"},
		"like versions":        {multipart("alternative", "\nPay *now*", html+"<p>Pay <b>now</b>"), "Pay *now*", "[]"},
		"a stub version":       {multipart("alternative", "\nSee the HTML", html+"<p>The offer"), "See the HTML / The offer", "[]"},
		"a signature":          {multipart("signed", "\nSigned", "Content-Type: application/pkcs7-signature\n\nAAAA"), "Signed", "[]"},
		"cut short":            {"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nHalf", "Half", "[part_unreadable]"},
	} {
		d := read(t, "mail.pdf", []byte("From: =?iso-8859-1?Q?Zo=EB?= <z@example.com>\nSubject: Re\n"+c.rest))
		equal(t, name, flat(d), "From: Zoë <z@example.com>\nSubject: Re / "+c.text)
		equal(t, name, warnings(d), c.warnings)
	}
}

func TestAttachmentsAreReadOrListed(t *testing.T) {
	d := read(t, "", sample.Mail("Papers", "Enclosed",
		sample.File{Name: "bundle.pdf", Bytes: sample.PDF(sample.Page{Text: "Typed"}, sample.Page{Picture: 10})},
		sample.File{Name: "sealed.docx", Bytes: compound(map[string][]byte{"EncryptedPackage": {1}})}))
	equal(t, "text", d.Attachments[0].Document.Text, "Typed")
	equal(t, "warnings", warnings(d), "[bundle.pdf:pages_without_text:2 sealed.docx:attachment_unreadable:encrypted]")
}

func TestMailSavedFromAMailbox(t *testing.T) {
	for _, separator := range []string{"From a@example.com\n", "From - Mon May  2 16:07:05 2005\r\n", "\ufeff"} {
		equal(t, separator, read(t, "", []byte(separator+string(sample.Mail("Re", "Body")))).Format, EML)
	}
	equal(t, "old Mac line ends", read(t, "m.eml", []byte("From: a\rTo: b\r\rBody\r")).Text, "From: a\nTo: b\n\nBody")
}

func TestAttachmentsAreBounded(t *testing.T) {
	mail := []byte("The end")
	for range MaxDepth + 1 {
		mail = sample.Mail("Fwd", "See below", sample.File{Name: "m", Bytes: mail})
	}
	equal(t, "too deep", warnings(read(t, "", mail)), "["+strings.Repeat("m/", MaxDepth)+"m:attachment_unreadable:too_large]")
	many := slices.Repeat([]sample.File{{Name: "n", Bytes: []byte("note")}}, MaxAttachments+1)
	equal(t, "too many", warnings(read(t, "", sample.Mail("All", "", many...))), "[n:attachment_unreadable:too_large]")
}

func wide(text string) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text)))
	return data
}

// compound writes a compound file from streams, by path. Each must fit a mini sector or a few.
func compound(streams map[string][]byte) []byte {
	const sector, free, end = 4096, 0xffffffff, 0xfffffffe
	put := binary.LittleEndian.PutUint32
	var directory, mini []byte
	var miniFAT []uint32
	index := map[string]int{}
	add := func(path string, kind byte) []byte {
		cut := strings.LastIndex(path, "/")
		name, entry := wide(path[cut+1:]), make([]byte, 128)
		copy(entry, name)
		entry[64], entry[66] = byte(len(name)+2), kind
		copy(entry[68:80], slices.Repeat([]byte{0xff}, 12))
		if index[path] = len(directory) / 128; kind != 5 {
			child := directory[index[path[:max(cut, 0)]]*128+76:][:4]
			copy(entry[72:], child)
			put(child, uint32(index[path]))
		}
		directory = append(directory, entry...)
		return directory[len(directory)-128:]
	}
	add("Root Entry", 5)
	for _, path := range slices.Sorted(maps.Keys(streams)) {
		for i, c := range path {
			if c == '/' && index[path[:i]] == 0 {
				add(path[:i], 1)
			}
		}
		entry := add(path, 2)
		put(entry[116:], uint32(len(miniFAT)))
		put(entry[120:], uint32(len(streams[path])))
		for piece := range slices.Chunk(streams[path], 64) {
			mini, miniFAT = append(append(mini, piece...), make([]byte, 64-len(piece))...), append(miniFAT, uint32(len(miniFAT)+1))
		}
		miniFAT[len(miniFAT)-1] = end
	}
	put(directory[116:], 3)
	put(directory[120:], uint32(len(mini)))
	file := make([]byte, 5*sector) // header, FAT, directory, mini FAT, mini stream
	copy(file, "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
	copy(file[24:], "\x3e\x00\x04\x00\xfe\xff\x0c\x00\x06\x00")
	_, _ = binary.Encode(file[40:], binary.LittleEndian, append([]uint32{1, 1, 1, 0, sector, 2, 1, end, 0, 0}, slices.Repeat([]uint32{free}, 108)...))
	_, _ = binary.Encode(file[sector:], binary.LittleEndian, []uint32{end - 1, end, end, end})
	copy(file[2*sector:], directory)
	_, _ = binary.Encode(file[3*sector:], binary.LittleEndian, miniFAT)
	copy(file[4*sector:], mini)
	return file
}

// packedRTF is the first worked example of [MS-OXRTFCP].
const packedRTF = "\x2d\x00\x00\x00\x2b\x00\x00\x00\x4c\x5a\x46\x75\xf1\xc5\xc7\xa7\x03\x00\x0a\x00\x72\x63\x70\x67\x31\x32\x35\x42\x32\x0a\xf3\x20" +
	"\x68\x65\x6c\x09\x00\x20\x62\x77\x05\xb0\x6c\x64\x7d\x0a\x80\x0f\xa0"

func outlookSample() []byte {
	const embedded = "__attach_version1.0_#00000001/__substg1.0_3701000D/"
	return compound(map[string][]byte{
		"__properties_version1.0":                            append(make([]byte, topHeader), "\x03\x00\xfd\x3f\x00\x00\x00\x00\xe3\x04\x00\x00\x00\x00\x00\x00"...),
		"__substg1.0_0037001E":                               []byte("\xc8\xf1\xea\x00"),
		"__substg1.0_10090102":                               []byte(packedRTF),
		"__recip_version1.0_#00000000/__substg1.0_3001001F":  wide("Zoë"),
		"__recip_version1.0_#00000000/__substg1.0_39FE001F":  wide("z@example.com"),
		"__attach_version1.0_#00000000/__substg1.0_3707001F": wide("note.txt"),
		"__attach_version1.0_#00000000/__substg1.0_37010102": []byte("A note"),
		embedded + "__properties_version1.0":                 make([]byte, embeddedHeader),
		embedded + "__substg1.0_10130102":                    []byte("<p>Forwarded</p>"),
	})
}

func TestOutlookMessageRenamedEML(t *testing.T) {
	d := read(t, "message.eml", outlookSample())
	equal(t, "format", d.Format, MSG)
	equal(t, "text", flat(d), "To: Zoë <z@example.com>\nSubject: Иск / hello world")
	var inside []string
	for _, a := range d.Attachments {
		inside = append(inside, fmt.Sprint(a.Name, "=", a.Document.Text))
	}
	equal(t, "attachments", inside, "[note.txt=A note attachment 2=Forwarded]")
}

func TestRTF(t *testing.T) {
	for source, want := range map[string]string{
		`\ansicpg1252{\fonttbl{\f0 Arial;}{\f1\fcharset128 Mincho;}}\'a35 {\f1\'93\'fa\'96\'7b}\par \u-10179?\u-8704?\{x\}`:              "£5 日本 / 😀{x}",
		`\fromhtml1{\*\htmltag64 <p>}\htmlrtf {\htmlrtf0 One{\*\htmltag84 &amp;}\htmlrtf &\htmlrtf0 two\htmlrtf\par}\htmlrtf0 `:          "One&two",
		`{\listtext 1.\tab}Pay {\deleted 900}{\revised 750}{\footnote Net} now\par{\field{\*\fldinst REF x}{\fldrslt 4}}{\pict\bin2 }}}`: "1.\tPay 750 now / [Footnote] Net / 4",
	} {
		equal(t, source, flat(read(t, "", []byte(`{\rtf1`+source+"}"))), want)
	}
}
