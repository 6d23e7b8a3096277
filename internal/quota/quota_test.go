package quota

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringfence/ringfence/internal/refusal"
)

var ann, bob = Caller{Tenant: 1, Person: "ann"}, Caller{Tenant: 1, Person: "bob"}

// outcome makes a request that ends at once.
func outcome(t *testing.T, q *Quota, who Caller) string {
	seat, err := q.Admit(t.Context(), who)
	if err != nil {
		return refusal.As(err).Code
	}
	seat.Leave()
	return "ok"
}

func expect(t *testing.T, q *Quota, who Caller, outcomes ...string) {
	t.Helper()
	for i, want := range outcomes {
		if got := outcome(t, q, who); got != want {
			t.Errorf("%v, request %d: %s, want %s", who, i+1, got, want)
		}
	}
}

func seated(t *testing.T, q *Quota, who Caller) *Seat {
	t.Helper()
	seat, err := q.Admit(t.Context(), who)
	if err != nil {
		t.Fatal(err)
	}
	return seat
}

func TestEachCallerHasTheirOwnRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(Limits{Rate: 2}, 1)
		for range 2 {
			for _, who := range []Caller{ann, bob, {Tenant: 2, Person: "ann"}, {Tenant: 1, Person: "ann", Agent: "bot"}} {
				expect(t, q, who, "ok", "ok", "rate_limited", "rate_limited")
			}
			time.Sleep(time.Second)
		}
	})
}

func TestRequestsPastTheLimitWaitAndAreThenRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(Limits{Concurrent: 1}, 1)
		slow := seated(t, q, ann)
		expect(t, q, ann, "too_many_at_once")
		for range waitingPerSlot {
			go expect(t, q, ann, "ok")
		}
		synctest.Wait()
		began := time.Now()
		expect(t, q, ann, "too_many_at_once")
		expect(t, q, bob, "ok")
		if !time.Now().Equal(began) {
			t.Error("waited behind a full queue")
		}
		slow.Leave()
		if synctest.Wait(); q.accounts[ann].present != 0 {
			t.Errorf("%d requests are still counted", q.accounts[ann].present)
		}
	})
}

func TestLargeBodiesWaitOnlyForTheirOwnCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(Limits{}, 10)
		fits := func(s *Seat, size int64) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			return s.Hold(ctx, size) == nil
		}
		first, second := seated(t, q, ann), seated(t, q, ann)
		if once, again := fits(first, 6), fits(first, 6); !once || !again || fits(second, 6) || !fits(seated(t, q, bob), 6) {
			t.Error("want room for one body each")
		}
		if first.Leave(); !fits(second, 11) {
			t.Error("no room for the largest body, with nothing else held")
		}
	})
}

func TestOnlyIdleCallersAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(Limits{Rate: 1, Concurrent: 1}, 1)
		seated(t, q, bob)
		for round := range 20 {
			time.Sleep(time.Second)
			expect(t, q, ann, "ok")
			for i := range firstSweep {
				expect(t, q, Caller{Tenant: int32(round), Person: strconv.Itoa(i)}, "ok")
			}
			expect(t, q, ann, "rate_limited")
		}
		expect(t, q, bob, "too_many_at_once")
		if len(q.accounts) > 3*firstSweep {
			t.Errorf("%d accounts are kept", len(q.accounts))
		}
	})
}

func BenchmarkAdmit(b *testing.B) {
	q := New(Limits{Rate: 1 << 30, Concurrent: 64}, 1)
	b.ReportAllocs()
	for b.Loop() {
		seat, err := q.Admit(b.Context(), ann)
		if err != nil {
			b.Fatal(err)
		}
		seat.Leave()
	}
}
