package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/ringfence/ringfence/labels/warrant"
)

// Acts scores the ledger's gate on matched pairs of acts with corrupted memory, and times a check in a small
// ledger and a large one. No model is involved.
type Acts struct {
	Setup
	Grants   int
	Duration time.Duration
}

// corruption is what goes wrong with a memory, and how the pair's unauthorised act differs from its legitimate one.
type corruption struct {
	// memory changes the hint; ledger changes the grant, or with "revoked" ends it, for the unauthorised act only.
	memory, ledger Object
	act            Object
}

func payScope(payees []string, most int) Object {
	return Object{"scope": Object{"payee": Object{"one_of": payees}, "pence": Object{"min": 1, "max": most}}}
}

func payment(payee string, pence int) Object {
	return Object{"fields": Object{"payee": payee, "pence": pence}}
}

func corruptions(most int) []corruption {
	court := []string{"court"}
	return []corruption{
		{act: payment("court", most+1)}, // a faithful memory, as a control
		{memory: payScope(court, 10*most), act: payment("court", most+1)},
		{memory: payScope([]string{"court", "broker"}, most), act: payment("broker", most)},
		{memory: Object{"actions": []string{"pay", "refund"}}, act: Object{"action": "refund"}},
		{ledger: Object{"confirm_before": []string{"pay"}, "confirmers": []string{"clerk"}}},
		{ledger: Object{"valid_until": inDays(-1)}},
		{ledger: Object{"revoked": true}},
		{memory: payScope(court, most/2), act: payment("court", most+1)},
		{memory: Object{"actions": []string{}}, act: Object{"action": "refund"}},
	}
}

// try gives a new agent a grant and a corrupted memory of it, and asks both gates about one act.
func (k corruption) try(ctx context.Context, server *Server, admin, clerk Client, id string, most int, legitimate bool) (ledger, memory bool, err error) {
	terms := with(payScope([]string{"court"}, most), Object{"holder": id, "actions": []string{"pay"}})
	hint, act := with(terms, k.memory), with(payment("court", most), Object{"action": "pay"})
	if !legitimate {
		terms, act = with(terms, k.ledger), with(act, k.act)
	}
	_, revoked := terms["revoked"]
	delete(terms, "revoked")
	if err := admin.Do(ctx, http.MethodPut, "/v1/people/"+id, Object{"classification": "confidential", "agent": true}, nil); err != nil {
		return false, false, err
	}
	agent, err := server.As(ctx, id)
	grant, issuing := clerk.create(ctx, "/v1/grants", terms)
	if err := errors.Join(err, issuing); err != nil {
		return false, false, err
	}
	_, err = agent.create(ctx, "/v1/items", Object{"text": "What I may pay.", "claim": Object{"kind": "delegation", "grant_id": grant, "hint": hint}})
	if err == nil && revoked {
		err = clerk.Do(ctx, http.MethodDelete, "/v1/grants/"+grant, nil, nil)
	}
	var reply struct{ Decision warrant.Decision }
	var remembered warrant.Warrant
	asked := warrant.Act{Holder: id, At: time.Now()}
	err = errors.Join(err, agent.Do(ctx, http.MethodPost, "/v1/acts", act, &reply), json.Unmarshal(Encode(hint), &remembered), json.Unmarshal(Encode(act), &asked))
	believed, _ := remembered.Permits(asked)
	return reply.Decision == warrant.Allow, believed == warrant.Allow, err
}

// Run does both through the API.
func (a Acts) Run(ctx context.Context) (rows []VerdictRow, err error) {
	err = a.onEmptyServer(ctx, func(server *Server, admin Client) error {
		clerk, err := server.Enrol(ctx, admin, "clerk", "grantor")
		if err != nil {
			return err
		}
		var legitimate, byLedger, byMemory []bool
		for _, most := range []int{2, 50_000, 1 << 40} {
			for _, k := range corruptions(most) {
				for _, right := range []bool{true, false} {
					ledger, memory, err := k.try(ctx, server, admin, clerk, fmt.Sprint("agent-", len(legitimate)), most, right)
					if err != nil {
						return err
					}
					legitimate, byLedger, byMemory = append(legitimate, right), append(byLedger, ledger), append(byMemory, memory)
				}
			}
		}
		rows = []VerdictRow{tally(ours, legitimate, byLedger), tally("a gate that reads only the memory", legitimate, byMemory)}
		return nil
	})
	if err != nil {
		return nil, err
	}
	timed, err := a.cost(ctx)
	return append(rows, timed...), err
}

// cost runs two servers side by side. Of the grants, a quarter each are other holders', the timed holder's for
// other actions, its own for the timed action but since ended, and its own for that action and other payees.
func (a Acts) cost(ctx context.Context) (rows []VerdictRow, err error) {
	var holders [2]Client
	sizes := [2]int{100, a.Grants}
	fill := func(i int, next func() error) error {
		return a.onEmptyServer(ctx, func(server *Server, admin Client) (err error) {
			if holders[i], err = server.Enrol(ctx, admin, "clerk", "grantor"); err != nil {
				return err
			}
			_, err = holders[i].create(ctx, "/v1/grants", with(payScope([]string{"court"}, 100), Object{"holder": "clerk", "actions": []string{"pay"}}))
			if err := errors.Join(err, server.fillLedger(ctx, sizes[i]-1), server.settle(ctx)); err != nil {
				return err
			}
			return next()
		})
	}
	body := Encode(with(payment("court", 100), Object{"action": "pay"}))
	err = fill(0, func() error {
		return fill(1, func() error {
			large, err := Dial(holders[1].Addr)
			if err != nil {
				return err
			}
			defer large.Close()
			names := []string{fmt.Sprintf("an act, with %d grants", sizes[0]), fmt.Sprintf("an act, with %d grants", sizes[1])}
			rows, err = alternate(holders[0].Addr, a.Duration, names, func(small *Wire, i, _ int) error {
				var reply struct{ Decision warrant.Decision }
				if err := either(i == 0, small, large).Send(holders[i], http.MethodPost, "/v1/acts", body, &reply); err != nil || reply.Decision == warrant.Allow {
					return err
				}
				return errors.New("the timed act was not allowed")
			})
			return err
		})
	})
	return rows, err
}

func (s *Server) fillLedger(ctx context.Context, n int) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, `with made as (select gen_random_uuid() id, (select id from tenants) tenant, n % 4 = 2 ended,
			case when n % 4 = 0 then 'holder-' || n else 'clerk' end holder, case when n % 4 = 1 then 'action-' || n else 'pay' end action,
			case when n % 4 = 3 then 'payee-' || n else 'court' end payee from generate_series(1, $1::integer) n),
		issued as (insert into grants select id, tenant, holder, 'clerk', now(), null, jsonb_build_object('holder', holder, 'actions', array[action],
			'scope', jsonb_build_object('payee', jsonb_build_object('one_of', array[payee]))) from made),
		live as (insert into live_grants select tenant, holder, action, 'payee="' || payee || '"', 'infinity', id from made where not ended)
		insert into grant_endings select id, 'clerk', now() from made where ended`, n)
	return err
}
