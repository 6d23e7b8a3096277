package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestUploadsThatFillTheRoomStillFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := &uploadRoom{free: 10, freed: make(chan struct{})}
		first, second := &upload{room: room}, &upload{room: room}
		if err := errors.Join(first.hold(t.Context(), 5), second.hold(t.Context(), 5), first.hold(t.Context(), 1), first.hold(t.Context(), 1)); err != nil {
			t.Fatal(err)
		}
		patience, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if second.hold(patience, 1) == nil {
			t.Error("two uploads went past the shared room")
		}
		time.AfterFunc(time.Hour, first.end)
		if err := second.hold(t.Context(), 20); err != nil {
			t.Error(err)
		}
		if second.end(); room.free != 10 || room.finisher != nil {
			t.Errorf("%d bytes are free afterwards", room.free)
		}
	})
}

func TestABodyMayNeitherPauseNorTrickle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var left time.Duration
		a := &arrival{request: httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil), due: transferDeadline(0),
			body: strings.NewReader(strings.Repeat("x", 20*minRate)), setDeadline: func(at time.Time) error {
				if !at.IsZero() {
					left = time.Until(at)
				}
				return nil
			}}
		for _, step := range []struct {
			pause time.Duration
			bytes int
			left  time.Duration
		}{{0, 10 * minRate, transferGrace}, {0, minRate, transferGrace}, {25 * time.Second, minRate, 16 * time.Second}, {15 * time.Second, 1, 2 * time.Second}} {
			time.Sleep(step.pause)
			if _, err := io.ReadFull(a, make([]byte, step.bytes)); err != nil || left != step.left {
				t.Errorf("after a pause of %v: %v was left, want %v; %v", step.pause, left, step.left, err)
			}
		}
	})
}
