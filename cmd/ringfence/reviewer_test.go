package main

import (
	"strings"

	"github.com/ringfence/ringfence/internal/porttest"
)

// reviewer follows the commands of docs/review.md and docs/audit-log.md, then alters the export.
func (n newcomer) reviewer() {
	port, err := porttest.Spare()
	check(n.T, err)
	got := n.output(`
		trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
		ringfence tenant create "Oak Court" --admin rita
		export RINGFENCE_URL=http://127.0.0.1:` + port + `
		ringfence serve --listen ${RINGFENCE_URL#http://} &
		until curl -sf $RINGFENCE_URL/readyz >/dev/null; do sleep 0.1; done
		export RINGFENCE_TOKEN=$(ringfence token --tenant "Oak Court" --person rita)
		put() { curl -sf -X PUT -H "Authorization: Bearer $RINGFENCE_TOKEN" $RINGFENCE_URL/v1/$1 -d "$2" >/dev/null; }
		fails() { if "$@" 2>&1; then echo "no failure"; fi; }
		fails ringfence audit export --out log.jsonl
		test ! -e log.jsonl
		put people/rita '{"roles": ["admin", "reviewer"]}'
		put compartments/ashdown '{}'
		for form in json csv html; do ringfence review --compartment ashdown --from 2026-01-01 --out review.$form; head -c 9 review.$form; echo; done
		ringfence audit labels
		key=$(ringfence audit key)
		ringfence audit checkpoint > checkpoint.txt
		ringfence audit export --out log.jsonl
		kill %1; wait
		ringfence audit verify log.jsonl --key "$key" --checkpoint checkpoint.txt
		windows() { printf '\377\376'; { cat; echo; } | sed $'s/$/ \r/' | iconv -f UTF-8 -t UTF-16LE; }
		windows <<<"$key" >key.win; windows <checkpoint.txt >checkpoint.win; windows <log.jsonl >log.win
		ringfence audit verify log.win --key key.win --checkpoint checkpoint.win
		sed '3s/rita/ruth/' log.jsonl | fails ringfence audit verify - --key "$key"
		sed '3s/"entry".*/"withheld":true}/' log.jsonl > withheld.jsonl
		fails ringfence audit verify withheld.jsonl --key "$key"
		ringfence audit verify withheld.jsonl --key "$key" --allow-withheld`)
	rest := got
	for _, want := range []string{"needs the reviewer role", `{"tenant"`, "section,a", "<!doctype", "All 0 labels agree",
		"entries of ringfence/Oak%20Court (0 withheld)", "are unchanged since", "are unchanged since", "entry 1 was edited", "pass --allow-withheld", "(1 withheld)"} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found || strings.Contains(got, "no failure") {
			n.Fatalf("want %q, in order, in:\n%s", want, got)
		}
	}
}
