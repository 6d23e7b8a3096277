package extract

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/ringfence/ringfence/internal/refusal"
)

// MAPI property ids, from [MS-OXPROPS].
const (
	propSubject          = 0x0037
	propSubmitTime       = 0x0039
	propRepresentingName = 0x0042
	propRecipientType    = 0x0C15
	propSenderName       = 0x0C1A
	propSenderAddress    = 0x0C1F
	propDisplayBcc       = 0x0E02
	propDisplayCc        = 0x0E03
	propDisplayTo        = 0x0E04
	propDeliveryTime     = 0x0E06
	propBody             = 0x1000
	propRTF              = 0x1009
	propHTML             = 0x1013
	propDisplayName      = 0x3001
	propAddress          = 0x3003
	propAttachData       = 0x3701
	propShortFileName    = 0x3704
	propFileName         = 0x3707
	propMediaType        = 0x370E
	propSMTPAddress      = 0x39FE
	propInternetCodePage = 0x3FDE
	propLocale           = 0x3FF1
	propCodePage         = 0x3FFD
	propSenderSMTP       = 0x5D01
)

// Bytes before the first property in the property stream of each kind of storage.
const (
	topHeader      = 32
	embeddedHeader = 24
	childHeader    = 8
)

// properties are those of a message, recipient or attachment.
type properties struct {
	*storage
	header  int
	charset string
}

func streamName(id, kind int) string { return fmt.Sprintf("__SUBSTG1.0_%04X%04X", id, kind) }

func (p properties) binary(id int) []byte { return p.streams[streamName(id, 0x0102)] }

// text returns the first of the properties that is not empty.
func (p properties) text(ids ...int) string {
	for _, id := range ids {
		text := cmp.Or(decode(p.streams[streamName(id, 0x001F)], "utf-16le"), decode(p.streams[streamName(id, 0x001E)], p.charset))
		if text = strings.TrimRight(text, "\x00"); text != "" {
			return text
		}
	}
	return ""
}

func (p properties) fixed(id int) uint64 {
	table := p.streams["__PROPERTIES_VERSION1.0"]
	for i := p.header; i+16 <= len(table); i += 16 {
		if int(binary.LittleEndian.Uint16(table[i+2:])) == id {
			return binary.LittleEndian.Uint64(table[i+8:])
		}
	}
	return 0
}

func (p properties) integer(id int) int { return int(uint32(p.fixed(id))) }

func (p properties) of(s *storage, header int) properties { return properties{s, header, p.charset} }

func readOutlook(p properties, depth int) (*Document, error) {
	p.charset = cmp.Or(codePage(p.integer(propCodePage)), codePage(windowsPage(p.integer(propInternetCodePage))),
		codePage(localePage(p.integer(propLocale))), p.charset)
	var m message
	m.header("From", mailbox(p.text(propSenderName, propRepresentingName), p.text(propSenderSMTP, propSenderAddress)))
	recipients := map[int][]string{}
	for _, s := range p.children("__RECIP_") {
		r := p.of(s, childHeader)
		kind := max(r.integer(propRecipientType)&3, 1)
		recipients[kind] = append(recipients[kind], mailbox(r.text(propDisplayName), r.text(propSMTPAddress, propAddress)))
	}
	m.header("To", cmp.Or(strings.Join(recipients[1], ", "), p.text(propDisplayTo)))
	m.header("Cc", cmp.Or(strings.Join(recipients[2], ", "), p.text(propDisplayCc)))
	m.header("Bcc", cmp.Or(strings.Join(recipients[3], ", "), p.text(propDisplayBcc)))
	if ticks := cmp.Or(p.fixed(propSubmitTime), p.fixed(propDeliveryTime)); ticks != 0 {
		const secondsFrom1601To1970 = 11644473600
		m.header("Date", time.Unix(int64(ticks/1e7)-secondsFrom1601To1970, 0).UTC().Format(time.RFC1123Z))
	}
	m.header("Subject", p.text(propSubject))
	m.body(m.outlookBody(p))
	for _, s := range p.children("__ATTACH_") {
		m.outlookAttachment(p.of(s, childHeader), depth)
	}
	return m.finish(MSG)
}

// mailbox leaves out Exchange's internal addresses, which mean nothing to a reader.
func mailbox(name, address string) string {
	if !strings.Contains(address, "@") || name == address {
		return name
	}
	return strings.TrimSpace(name + " <" + address + ">")
}

// outlookBody takes one version, since Outlook derives each from the others.
func (m *message) outlookBody(p properties) string {
	if text := p.text(propBody); strings.TrimSpace(text) != "" {
		return text
	}
	if page := cmp.Or(p.text(propHTML), decode(p.binary(propHTML), codePage(p.integer(propInternetCodePage)))); page != "" {
		return m.textOf(readHTML(page))
	}
	if packed := p.binary(propRTF); len(packed) > 0 {
		return m.textOf(readRTF(unpackRTF(packed)))
	}
	return ""
}

func (m *message) outlookAttachment(p properties, depth int) {
	a := Attachment{Name: p.text(propFileName, propShortFileName, propDisplayName)}
	embedded := p.storages[streamName(propAttachData, 0x000D)]
	switch {
	case embedded == nil && p.binary(propAttachData) == nil:
		a.Refusal = unknown("a link to a file that is kept elsewhere")
	case embedded == nil:
		m.attachFile(a.Name, p.text(propMediaType), p.binary(propAttachData))
		return
	case embedded.streams["__PROPERTIES_VERSION1.0"] == nil:
		if a = embedded.object(a.Name); a.Bytes == nil {
			a.Refusal = unknown("an embedded object")
		}
	case depth >= MaxDepth:
		a.Refusal = tooDeep()
	default:
		var err error
		a.Document, err = readOutlook(p.of(embedded, embeddedHeader), depth+1)
		a.Refusal = refusal.As(err)
	}
	m.attach(a)
}
