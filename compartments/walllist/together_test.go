package walllist_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/database"
)

func TestOnlyTheStateThatAFileEndsInPutsAnyoneOnASide(t *testing.T) {
	s := apitest.Start(t, apitest.Options{})
	const heading, added = "list,matter,person,client,dispute,side,open,action\n", "matter,new,,acme,,,,"
	for name, test := range map[string]struct {
		rows     []string
		involved string
	}{
		"a side":              {[]string{added, "side,new,,,suit,defendant,,", "side,own,,,suit,claimant,,"}, "[acme own]"},
		"a screen":            {[]string{added, "screen,new,ann,,,,,"}, "[acme own]"},
		"leaving the client":  {[]string{added, "clearance,acme,ann,,,,,remove"}, "[acme own]"},
		"an open matter":      {[]string{"matter,new,,,,,yes,", "screen,new,ann,,,,,"}, "[acme own]"},
		"nothing in the way":  {[]string{added}, "[acme new own]"},
		"two opposing ones":   {[]string{"matter,y,,acme,other,one,,", "matter,z,,acme,other,two,,"}, "[acme own y]"},
		"a screen from one":   {[]string{"matter,y,,acme,other,one,,", "matter,z,,acme,other,two,,", "screen,y,ann,,,,,"}, "[acme own z]"},
		"a matter open until": {[]string{"matter,library,,,,,no,", "screen,library,ann,,,,,"}, "[acme library own]"},
	} {
		for range 2 {
			f := s.Firm()
			ann := f.Person("ann")
			f.Matter("acme", ann)
			f.Matter("own", ann)
			f.Root.OK("PUT /v1/compartments/library", JSON{"open": true})
			file := []byte(heading + strings.Join(test.rows, "\n"))
			f.Root.OK(apply, file)
			involved, err := database.Column[string](t.Context(), f.Pool, `select compartment from involvements
				where person = 'ann' and tenant = (select id from tenants where name = $1) order by 1`, f.Name)
			equal(t, name, []any{involved, err}, []any{test.involved, nil})
			equal(t, name+": her own side", strings.Contains(ann.OK("GET /v1/me", nil).Str("compartments"), "own"), true)
			equal(t, name+": again", f.Root.OK(apply, file)["changes"], "[]")
			slices.Reverse(test.rows)
		}
	}
}

func TestAReplayedImportClaimsNoChange(t *testing.T) {
	f := firm(t)
	file := []byte("list,matter,person\nscreen,00123,bob\n")
	first := f.Root.Once("k").OK(apply, file)
	equal(t, "the first time", []any{first["replayed"], first.Get("counts.added")}, "[<nil> 1]")
	f.Root.OK("DELETE /v1/compartments/00123/screens/bob", nil)
	again := f.Root.Once("k").OK(apply, file)
	equal(t, "the replay", []any{again["replayed"], again["changes"], again["access"]}, "[true [] []]")
	f.Root.Refused(404, "GET /v1/compartments/00123/screens/bob", nil)
}
