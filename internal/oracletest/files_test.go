package oracletest_test

import (
	"fmt"
	"net/url"
	"slices"

	oracle "github.com/ringfence/ringfence/internal/oracletest"
)

const mail = "From: clerk@example.org\r\nSubject: papers\r\nMIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=part\r\n\r\n" +
	"--part\r\nContent-Type: text/plain\r\n\r\n%s\r\n" +
	"--part\r\nContent-Type: text/plain\r\nContent-Disposition: attachment; filename=%q\r\n\r\n%s\r\n--part--\r\n"

// upload adds a message with an attachment. The two are relabelled, superseded, withdrawn and erased as one.
func (h *history) upload() {
	message := h.draft("document", pick(h, people))
	attachment, label := h.draft("document", message.Author), h.label(message.Author)
	message.Title, attachment.Title, message.ExternalID = message.Title+".eml", attachment.Title+".txt", fmt.Sprint("mail-", h.texts)
	message.File, attachment.File = fmt.Sprintf(mail, message.Text, attachment.Title, attachment.Text), attachment.Text
	query := url.Values{"name": {message.Title}, "external_id": {message.ExternalID},
		"classification": {oracle.Classifications[label.Classification]}, "owner": label.Owners}
	if label.Compartment != "" {
		query.Set("compartment", label.Compartment)
	}
	if reply, ok := h.write(message.Author, "POST /v1/files?"+query.Encode(), []byte(message.File), h.filing(message.Author, label)); ok {
		message.Label, message.Sent, attachment.Label, attachment.Versions = label, label, label, message.Versions
		*message.Versions = append(*message.Versions, attachment)
		h.keep(message, reply)
		h.keep(attachment, reply.List("attachments")[0])
	}
}

func (h *history) checkDownload(now oracle.Moment, person string, item *oracle.Item) {
	if item.File == "" && !h.chance(5) {
		return
	}
	if r := h.read(now, person, "GET /v1/items/"+item.ID+"/file", nil, statusOf(200, rule{item.File == "" || !now.Reads(person, item), 404})); r.Status == 200 {
		h.same("the file of "+item.ID, r.Body, item.File)
		h.show(person, item)
	}
}

func (h *history) checkFeed(now oracle.Moment, person string) {
	want := where(h.Items, func(i *oracle.Item) bool {
		current := !i.Superseded && !i.Unlisted && !i.Withdrawn && !i.Erased
		return i.Author == person && i.ExternalID != "" && current && (now.Reads(person, i) || h.loads(person, i))
	})
	slices.Reverse(want)
	h.same(person+"'s feed", each(h.pages(now, person, "GET /v1/feed?", "items", 1+h.rand.IntN(5)), field("id")), ids(want))
}
