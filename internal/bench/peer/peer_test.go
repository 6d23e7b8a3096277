package peer

import (
	"errors"
	"testing"
)

func TestAMissingPeerSaysHowToInstallIt(t *testing.T) {
	if _, err := Find(t.Context(), t.TempDir()); !errors.Is(err, ErrMissing) {
		t.Errorf("got %v", err)
	}
}

func TestHalfvec(t *testing.T) {
	if got, want := string(halfvec([]float32{1, -0.5})), "\x00\x02\x00\x00\x3c\x00\xb8\x00"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
