package grants

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels/warrant"
)

// A live grant is filed under the values of one listed field of its scope, so that an agent with a grant for
// each of thousands of matters is still checked against a few. A grant with no such field has the empty pin.

const maxPins = 2000 // rows for one grant

func pin(field string, value warrant.Value) string {
	text, _ := value.MarshalJSON()
	return field + "=" + strings.ToValidUTF8(string(text[:min(len(text), 100)]), "")
}

// pinsOf returns the pins under which any grant that covers the act must be filed.
func pinsOf(act warrant.Act) []string {
	pins := []string{""}
	for field, value := range act.Fields {
		pins = append(pins, pin(field, value))
	}
	if len(act.Roots) > 0 {
		pins = append(pins, pin(warrant.Items, warrant.Text(act.Roots[0])))
	}
	return pins
}

// pinsFor chooses the field whose values the holder's other grants share least.
func pinsFor(ctx context.Context, q database.Querier, c *compartments.Caller, w warrant.Warrant) ([]string, error) {
	best, fewest := []string{""}, -1
	for _, field := range slices.Sorted(maps.Keys(w.Scope)) {
		var pins []string
		for _, value := range w.Scope[field].OneOf {
			pins = append(pins, pin(field, value))
		}
		if pins == nil || len(pins)*len(w.Actions) > maxPins {
			continue
		}
		shared, err := database.Column[int](ctx, q, `select count(*) from (select from live_grants
			where tenant = $1 and holder = $2 and action = $3 and pin = any($4) limit 100) s`, c.Tenant(), w.Holder, w.Actions[0], pins)
		if err != nil {
			return nil, err
		}
		if fewest < 0 || shared[0] < fewest {
			best, fewest = pins, shared[0]
		}
	}
	return best, nil
}
