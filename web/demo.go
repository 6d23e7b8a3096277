package web

import (
	"slices"
	"time"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/refusal"
)

// A cast is the fictional people of the demo.
type cast struct {
	tenant string
	people []compartments.Named
}

// OfferSwitch lets anyone who is signed in to a tenant become any of these people. It is for the demo alone:
// no flag reaches it. It still takes a session, which another site, or a name rebound to this machine, lacks.
func (p *Pages) OfferSwitch(tenant string, people []compartments.Named) {
	p.cast.Store(&cast{tenant, people})
}

// Cast lists those whom the visitor may become.
func (v *visit) Cast() []compartments.Named {
	if c := v.cast.Load(); c != nil && v.Outline != nil && v.Me.Tenant == c.tenant {
		return c.people
	}
	return nil
}

func (v *visit) switchPerson() error {
	if !slices.ContainsFunc(v.Cast(), func(p compartments.Named) bool { return p.ID == v.Get("person") }) {
		return refusal.Absent("page")
	}
	link, err := v.api.Directory.IssueLink(v.ctx, v.Me.Tenant, v.Get("person"), time.Minute)
	if err != nil {
		return err
	}
	session, err := v.api.Directory.RedeemLink(v.ctx, link.Secret)
	return v.begin(session, err, v.Get("next"))
}
