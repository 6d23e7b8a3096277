package oracletest_test

import (
	"slices"

	oracle "github.com/ringfence/ringfence/internal/oracletest"
)

// descendants returns the items that have any of roots in their lineage, the roots included.
func (h *history) descendants(roots []*oracle.Item) []*oracle.Item {
	return where(h.Items, func(i *oracle.Item) bool {
		return slices.ContainsFunc(i.Lineage(), func(ancestor *oracle.Item) bool { return slices.Contains(roots, ancestor) })
	})
}

func (h *history) within(compartments []string, id string) bool {
	return slices.ContainsFunc(h.covered(id), func(c string) bool { return slices.Contains(compartments, c) })
}

func (h *history) erase() {
	item, _ := h.source()
	body, roots := JSON{"items": []string{item.ID}}, *item.Versions
	if h.chance(25) {
		id := pick(h, walled)
		body, roots = JSON{"compartment": id}, where(h.Items, func(i *oracle.Item) bool { return !i.Erased && h.within(i.Compartments(), id) })
	}
	dryRun := h.chance(25)
	body["dry_run"] = dryRun
	receipt, _ := h.write("root", "POST /v1/erasures", body, 200)
	going := where(h.descendants(roots), func(i *oracle.Item) bool { return !i.Erased })
	listed := receipt.Each("derived", "id")
	for _, id := range receipt["items"].([]any) {
		listed = append(listed, id.(string))
	}
	h.same("the receipt", slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(ids(going))))
	for _, i := range going {
		i.Erased = !dryRun
	}
	if !dryRun && len(going) > 0 {
		h.same("tables that hold what was erased", h.firm.TablesHolding(pick(h, going).Title), "[]")
	}
}
