package web

import (
	"strconv"
	"time"

	"github.com/ringfence/ringfence/compartments/grants"
	"github.com/ringfence/ringfence/labels/warrant"
)

// scopeRows is how many fields of a scope the form has room for.
const scopeRows = 4

func (p *Pages) grantRoutes() {
	p.handle("GET /review/grants", func(v *visit) error {
		ledger, err := p.ledger.Grants(v.ctx, v.c, grants.Filter{Paging: v.paging("cursor", 50)})
		if err != nil {
			return err
		}
		return v.show("grants", data{"Ledger": ledger, "Now": time.Now(), "ScopeRows": scopeRows})
	})
	p.handle("POST /review/grants", (*visit).issueGrant)
	p.handle("POST /review/grants/{id}/revocation", func(v *visit) error { return v.then("/review/grants", p.ledger.Revoke(v.ctx, v.c, v.id())) })
	p.handle("GET /review/confirmations", func(v *visit) error {
		waiting, err := p.ledger.Acts(v.ctx, v.c, grants.ActFilter{Waiting: true, Paging: v.paging("cursor", 50)})
		if err != nil {
			return err
		}
		return v.show("confirmations", waiting)
	})
	p.handle("POST /review/confirmations/{id}", func(v *visit) error {
		return v.then("/review/confirmations?confirmed=1", errorOf(p.ledger.Confirm(v.ctx, v.c, v.id())))
	})
}

func (v *visit) issueGrant() error {
	w := warrant.Warrant{Holder: v.Get("holder"), Actions: v.lines("actions"), ConfirmBefore: v.lines("confirm_before"), Confirmers: v.lines("confirmers"),
		Scope: map[string]warrant.Bound{}}
	w.ValidFrom, w.ValidUntil = v.period()
	for i := range scopeRows {
		row := strconv.Itoa(i)
		bound := warrant.Bound{Min: v.number("min"+row, 64), Max: v.number("max"+row, 64)}
		for _, value := range v.lines("one_of" + row) {
			bound.OneOf = append(bound.OneOf, warrant.Text(value))
		}
		field := v.Get("field" + row)
		if _, twice := w.Scope[field]; twice {
			v.refuse("scope", "names a field twice")
		}
		if field != "" {
			w.Scope[field] = bound
		} else if bound.Min != nil || bound.Max != nil || bound.OneOf != nil {
			v.refuse("scope", "has a limit with no field's name")
		}
	}
	if v.bad != nil {
		return v.bad
	}
	return v.then("/review/grants", errorOf(v.ledger.Issue(v.ctx, v.c, grants.NewGrant{Warrant: w, Supersedes: v.Get("supersedes")})))
}
