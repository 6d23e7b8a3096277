package oracletest_test

import (
	"fmt"
	"slices"

	oracle "github.com/ringfence/ringfence/internal/oracletest"
)

// disclosure is content that a reply was seen to hold.
type disclosure struct {
	person       string
	item         *oracle.Item
	label        oracle.Label
	compartments []string
}

func (h *history) show(person string, item *oracle.Item) {
	h.shown = append(h.shown, disclosure{person, item, h.Now().InForce(item), item.Compartments()})
}

// checkExposure holds the review of one compartment, or of one item, to everything that the person has been
// sent: no more and no less, each under the label that it had then.
func (h *history) checkExposure(now oracle.Moment, person string) {
	compartment, root := pick(h, walled), pick(h, h.Items)
	subject, byItem := "compartment="+compartment, h.chance(50)
	if byItem {
		subject = "item=" + root.ID
	}
	traced := h.descendants(*root.Versions)
	var want []string
	for _, d := range where(h.shown, func(d disclosure) bool { return d.person == person }) {
		concerned, direct := h.within(d.compartments, compartment) || h.within(d.item.Compartments(), compartment), d.item.Kind == "document"
		if byItem {
			concerned, direct = slices.Contains(traced, d.item), slices.Contains(*root.Versions, d.item)
		}
		if via := map[bool]string{true: "direct", false: "derived"}[direct]; concerned {
			want = append(want, fmt.Sprintln(d.item.ID, via, oracle.Classifications[d.label.Classification], d.label.Owners))
		}
	}
	got := each(h.pages(now, "rita", "GET /v1/reviews/exposure?person="+person+"&"+subject+"&", "items", 20+h.rand.IntN(180)), func(e JSON) string {
		return fmt.Sprintln(e["item_id"], e["via"], e.Get("label.classification"), e.Get("label.owners"))
	})
	h.same(person+"'s exposure for "+subject, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}
