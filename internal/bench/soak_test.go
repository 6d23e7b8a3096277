package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestASoakFailsOnALeakOrAFaultAndNotOnARefusal(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{{200, "zqm1z", "<nil>"}, {409, "", "<nil>"}, {200, "zqm1z zqm12z", "LEAK"}, {404, "zqm2z", "LEAK"}, {503, "", "503"}, {422, "", "422"}} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		f := &soakFirm{http: server.Client(), tally: soakTally{statuses: map[int]int{}, finished: map[string]int{}, faults: map[string]int{}}}
		_, _, err := f.call(t.Context(), soakPerson{Addr: server.Listener.Addr().String(), matters: []int{1}}, "GET /v1/items", nil)
		server.Close()
		f.tally.done("browse", err)
		if got := fmt.Sprint(f.tally.verdict()); !strings.Contains(got, c.want) {
			t.Errorf("%d %q: got %s, want %s", c.status, c.body, got, c.want)
		}
	}
}

func TestASoakFailsOnMemoryThatGrowsAfterWarmingUp(t *testing.T) {
	for want, sizes := range map[bool][]float64{false: {50, 80, 100, 100, 104, 98, 101, 99, 103, 105}, true: {90, 95, 100, 105, 110, 115, 120, 125, 130, 135}} {
		var rows []SoakRow
		for _, size := range sizes {
			rows = append(rows, SoakRow{Memory: size})
		}
		if err := (Soak{Progress: io.Discard, Duration: 10 * time.Minute}).judgeMemory(rows); (err != nil) != want {
			t.Errorf("%v: got %v", sizes, err)
		}
	}
}
