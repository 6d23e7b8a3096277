package formula

import "testing"

func TestGuardIsReversible(t *testing.T) {
	for text, want := range map[string]string{
		"O'Neill-Smith": "O'Neill-Smith", "'quoted'": "'quoted'", "=1+1": "'=1+1", " @x": "' @x", "'=x": "''=x",
		"a;=b\n-c\t\"+d": "a;'=b\n'-c\t'\"+d", "＝1": "'＝1",
	} {
		if got := Guard(text); got != want || Unguard(got) != text {
			t.Errorf("%q: guarded as %q, want %q; back as %q", text, got, want, Unguard(got))
		}
	}
}
