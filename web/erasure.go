package web

import (
	"strings"

	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/erase"
)

func (p *Pages) erasureRoutes() {
	p.handle("GET /walls/erasure", func(v *visit) error {
		erasures, err := p.eraser.Erasures(v.ctx, v.c, v.paging("erasures", 25))
		if err != nil {
			return err
		}
		holds, err := p.eraser.Holds(v.ctx, v.c, v.paging("holds", 50))
		if err != nil {
			return err
		}
		return v.show("erasure", data{"Erasures": erasures, "Holds": holds})
	})
	p.handle("POST /walls/erasure", (*visit).erase)
	p.handle("GET /walls/erasure/{id}", func(v *visit) error { return v.showReceipt(p.eraser.Receipt(v.ctx, v.c, v.id())) })
	p.handle("POST /walls/hold", func(v *visit) error {
		hold := erase.HoldFields{Compartments: every[labels.Compartment](&v.form, "matter"), Items: v.lines("items"), Reason: v.Get("reason")}
		if _, err := p.eraser.Hold(v.ctx, v.c, v.Get("id")); err == nil {
			v.refuse("id", "is taken by another hold, which this would replace; choose another")
		}
		if v.bad != nil {
			return v.bad
		}
		return v.then("/walls/erasure", errorOf(p.eraser.PutHold(v.ctx, v.c, v.Get("id"), hold)))
	})
	p.handle("POST /walls/hold/release", func(v *visit) error {
		return v.then("/walls/erasure", p.eraser.DeleteHold(v.ctx, v.c, v.Get("id"), v.Get("reason")))
	})
}

// erase is a dry run unless the word has been typed.
func (v *visit) erase() error {
	request := erase.Request{Items: v.lines("items"), Compartment: v.matter(), Reason: v.Get("reason"), DryRun: !strings.EqualFold(v.Get("confirm"), "erase")}
	if v.bad != nil {
		return v.bad
	}
	receipt, err := v.eraser.Erase(v.ctx, v.c, request)
	if request.DryRun {
		return v.showReceipt(receipt, err)
	}
	return v.then("/walls/erasure/"+receipt.ID.String(), err)
}

func (v *visit) showReceipt(r erase.Receipt, err error) error {
	if err != nil {
		return err
	}
	return v.show("receipt", data{"Receipt": r, "Items": firstOf(r.Items), "Derived": firstOf(r.Derived)})
}
