package oracletest_test

import (
	"encoding/json"
	"slices"
	"strings"

	oracle "github.com/ringfence/ringfence/internal/oracletest"
)

func (h *history) checkExport(now oracle.Moment, person string) {
	var got []string
	for line := range strings.Lines(h.read(now, person, "GET /v1/me/export", nil, 200).Body) {
		var entry JSON
		h.same("an error in "+line, json.Unmarshal([]byte(line), &entry), nil)
		if item := entry.Object("item"); item != nil {
			h.sameItem(now, person, item, h.byID[item.Str("id")])
			got = append(got, item.Str("id"))
		}
		if turn := entry.Object("turn"); turn != nil {
			h.sameTurn(now, person, turn, h.byID[turn.Str("id")])
			got = append(got, turn.Str("id"))
		}
	}
	want := ids(where(h.Items, func(i *oracle.Item) bool { return i.Author == person && now.Reads(person, i) }))
	h.same(person+"'s export", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func (h *history) checkExplanation(now oracle.Moment, person string, item *oracle.Item) {
	if !h.chance(25) {
		return
	}
	e := h.read(now, "root", "GET /v1/items/"+item.ID+"/access/"+person, nil, 200)
	h.same("whether "+person+" reads "+item.ID, e.Get("readable"), now.Reads(person, item))
	if cause := h.byID[e.Str("caused_by")]; cause != nil {
		h.same("the cause is in the lineage, and unreadable", slices.Contains(item.Lineage(), cause) && !now.Reads(person, cause), true)
	}
}

// checkPreview relabels a document in the oracle's world alone, and puts the label back.
func (h *history) checkPreview(now oracle.Moment, person string) {
	item, _ := h.source()
	if item.Kind != "document" || item.Erased {
		return
	}
	to, from, pinned := h.label(item.Author), item.Label, item.Pinned
	change := wire(to)
	change["id"] = item.ID
	effects := h.read(now, "root", "POST /v1/previews", JSON{"changes": []JSON{{"relabel_item": change}}}, 200).List("people")
	got := []any{0, 0}
	for _, effect := range where(effects, func(e JSON) bool { return e["person"] == person }) {
		got = []any{effect.Get("hides.total"), effect.Get("opens.total")}
	}
	readable := func() []*oracle.Item {
		now := h.Now()
		return where(h.Items, func(i *oracle.Item) bool { return now.Reads(person, i) })
	}
	before := readable()
	h.setLabel("root", item, to)
	after := readable()
	for _, version := range *item.Versions {
		version.Label, version.Pinned = from, pinned
	}
	lost := func(had, has []*oracle.Item) int {
		return len(where(had, func(i *oracle.Item) bool { return !slices.Contains(has, i) }))
	}
	h.same("what relabelling "+item.ID+" would hide from and open to "+person, got, []int{lost(before, after), lost(after, before)})
}
