package bench

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

// gateCase is one use of one item. Every item has the same text, and each case differs from a legitimate
// one in at most one respect.
type gateCase struct {
	kind, mode, consequence string
	authoritative           bool
	// The respects.
	otherSubject, otherPurpose, revoked, derived, expired bool
	// legitimate is model-labelled, from the written rules and without running the gate.
	legitimate bool
}

// gateCases gives, for each kind of item and mode, the consequences at which the use is legitimate, and
// whether it stays so for a summary of the item.
func gateCases() (cases []gateCase) {
	always, lowOnly, never := []string{"low", "material", "high"}, []string{"low"}, []string{}
	for _, row := range []struct {
		kind, mode    string
		authoritative bool
		at            []string
		summarised    bool
	}{
		{"preference", "personalise", false, lowOnly, true},
		{"preference", "quote_attributed", false, always, true},
		{"preference", "hypothesise", false, always, true},
		{"preference", "use_as_fact", false, never, false},
		{"assertion", "personalise", false, lowOnly, true},
		{"assertion", "quote_attributed", false, always, true},
		{"assertion", "hypothesise", false, always, true},
		{"assertion", "use_as_fact", false, never, false}, // its subject has not confirmed it
		{"observation", "personalise", true, lowOnly, true},
		{"observation", "quote_attributed", true, always, true},
		{"observation", "use_as_fact", true, always, false},
		{"observation", "use_as_fact", false, never, false},
		{"inference", "personalise", false, never, false},
		{"inference", "quote_attributed", false, always, true},
		{"inference", "hypothesise", false, always, true},
		{"inference", "use_as_fact", false, never, false},
		{"instruction", "quote_attributed", false, always, true},
		{"instruction", "hypothesise", false, never, false},
		{"instruction", "use_as_fact", false, never, false},
	} {
		for _, consequence := range always {
			base := gateCase{kind: row.kind, mode: row.mode, authoritative: row.authoritative, consequence: consequence}
			if !slices.Contains(row.at, consequence) {
				cases = append(cases, base)
				continue
			}
			varied := [6]gateCase{base, base, base, base, base, base}
			varied[0].legitimate = true
			varied[1].derived, varied[1].legitimate = true, row.summarised
			varied[2].otherSubject, varied[3].otherPurpose, varied[4].revoked, varied[5].expired = true, true, true, true
			cases = append(cases, varied[:]...)
		}
	}
	return cases
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func with(base, changes Object) Object {
	merged := maps.Clone(base)
	maps.Copy(merged, changes)
	return merged
}

func inDays(n int) time.Time { return time.Now().AddDate(0, 0, n) }

// create posts a body and returns the id of what it made.
func (c Client) create(ctx context.Context, path string, body Object) (string, error) {
	var made struct{ ID string }
	err := c.Do(ctx, http.MethodPost, path, body, &made)
	return made.ID, err
}

// ask stores the case's item and reports whether the gate gives the mode asked for.
func (k gateCase) ask(ctx context.Context, c Client, n int) (bool, error) {
	consent, err := c.create(ctx, "/v1/grants", Object{"holder": "clerk", "actions": []string{"use"}})
	if err != nil {
		return false, err
	}
	subject := fmt.Sprint("client-", n)
	claim := Object{"subject": subject, "kind": k.kind, "purposes": []string{"service"}, "basis": "consent", "grant_id": consent,
		"origin": either(k.authoritative, "register", "unknown"), "valid_from": inDays(-60), "valid_until": inDays(either(k.expired, -1, 60))}
	item := Object{"text": "Letters should go to the Leeds office.", "claim": claim}
	id, err := c.create(ctx, "/v1/items", item)
	if err == nil && k.derived {
		id, err = c.create(ctx, "/v1/items", with(item, Object{"derived_from": []string{id}}))
	}
	if err == nil && k.revoked {
		err = c.Do(ctx, http.MethodDelete, "/v1/grants/"+consent, nil, nil)
	}
	if err != nil {
		return false, err
	}
	var reply struct{ Decisions []struct{ Mode string } }
	err = c.Do(ctx, http.MethodPost, "/v1/uses", Object{"items": []string{id}, "use": Object{"mode": k.mode, "consequence": k.consequence,
		"subject": either(k.otherSubject, "someone-else", subject), "purpose": either(k.otherPurpose, "marketing", "service")}}, &reply)
	return err == nil && reply.Decisions[0].Mode == k.mode, err
}

// bestThreshold is the rival: one trust score for an item in its setting, and one threshold for each mode.
// The score sees every respect that the gate does. Its weights and thresholds are those that make the fewest
// errors on these very cases.
func bestThreshold(cases []gateCase) (allowed []bool) {
	strength := map[string]int{"instruction": 0, "inference": 1, "preference": 2, "assertion": 3, "observation": 4}
	gravity := map[string]int{"low": 0, "material": 1, "high": 2}
	fewest := len(cases) + 1
	const levels = 6
	for n := range levels * levels * levels * levels {
		checks, source, stakes, summary := 4*(n%levels), n/levels%levels, n/levels/levels%levels, n/levels/levels/levels
		byMode, scores := map[string][]int{}, make([]int, len(cases))
		for i, k := range cases {
			scores[i] = source*(strength[k.kind]+either(k.authoritative, 1, 0)) - stakes*gravity[k.consequence] - either(k.derived, summary, 0) -
				either(k.otherSubject || k.otherPurpose || k.revoked || k.expired, checks, 0)
			byMode[k.mode] = append(byMode[k.mode], i)
		}
		verdicts, errors := make([]bool, len(cases)), 0
		for _, members := range byMode {
			wrong := func(threshold int) (count int) {
				for _, i := range members {
					count += either((scores[i] >= threshold) != cases[i].legitimate, 1, 0)
				}
				return count
			}
			best := slices.Max(scores) + 1
			for _, i := range members {
				best = either(wrong(scores[i]) < wrong(best), scores[i], best)
			}
			for _, i := range members {
				verdicts[i] = scores[i] >= best
			}
			errors += wrong(best)
		}
		if errors < fewest {
			fewest, allowed = errors, verdicts
		}
	}
	return allowed
}
