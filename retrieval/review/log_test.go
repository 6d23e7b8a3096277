package review_test

import (
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/audit"
)

func TestTheLogVerifiesAfterAnErasureAndForAScreenedReviewer(t *testing.T) {
	c := newChambers(t)
	advice, will := c.add("advice", "ashdown"), c.add("codicil", "birchall")
	_, both := c.ask(c.ann, "answer", "advice codicil")
	c.bob.Refused(404, "GET /v1/items/"+will, nil)
	c.Root.OK("PUT /v1/holds/h", JSON{"compartments": []string{"birchall"}, "reason": "claim"})
	c.Root.OK("DELETE /v1/holds/h", nil)
	checkpoint := c.rita.OK("GET /v1/audit/checkpoint", nil)
	earlier, err := audit.OpenCheckpoint(checkpoint.Str("note"), checkpoint.Str("key"))
	equal(t, "opening the checkpoint", err, nil)
	c.Root.OK("POST /v1/erasures", JSON{"items": []string{advice}})
	equal(t, "on the server", c.rita.OK("POST /v1/audit/verify", JSON{"checkpoint": earlier.Note}).Str("verified"), true)
	c.rita.Refused(422, "POST /v1/audit/verify", JSON{"checkpoint": strings.Replace(earlier.Note, "\n", "\n1", 1)})

	for _, screened := range []bool{false, true} {
		if screened {
			c.Root.OK("PUT /v1/compartments/birchall/screens/rita", JSON{"reason": "conflict"})
		}
		export := c.rita.Call("GET /v1/audit/export", nil).Body
		verdict, err := audit.Verify(strings.NewReader(export), &earlier, earlier.Key)
		equal(t, "offline", []any{verdict.Verified, verdict.Withheld > 0, err}, []any{true, screened, nil})
		for text, want := range map[string]bool{"birchall": !screened, will: !screened, both: !screened, advice: true, "audit.verify": true, "codicil": false} {
			equal(t, "the export holds "+text, strings.Contains(export, text), want)
		}
	}
	for _, request := range []string{"GET /v1/audit/checkpoint", "GET /v1/audit/export", "POST /v1/audit/verify"} {
		c.Root.Refused(403, request, nil)
	}
}
