//go:build linux

package faulttest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ringfence/ringfence/internal/client"
)

// load is clients who write, read and move a screen, each sending a request again until it is answered.
type load struct {
	*firm
	t       *testing.T
	clients sync.WaitGroup
	rounds  []*atomic.Int64
	ending  atomic.Bool
	// unavailable counts the replies that blamed the database.
	unavailable atomic.Int64
}

// underLoad runs fault in the midst of a load, sees that every client then gets on again, and audits.
func (f *firm) underLoad(t *testing.T, fault func(*load)) {
	l := &load{firm: f, t: t}
	t.Cleanup(l.end)
	for writer := range 3 {
		conversation := f.as(t, "ann").OK("POST /v1/conversations", nil).Str("id")
		l.repeat(func(n int) {
			w := f.write(writer+n, conversation)
			f.acknowledged(w, l.persist("ann", w.word, w.request, w.body))
		})
	}
	l.repeat(func(int) {
		f.shown(l.persist("dan", "", "POST /v1/retrieve", JSON{"query": "advice", "limit": 2}).Each("results", "item_id")...)
		f.shown(l.persist("dan", "", "GET /v1/items?limit=2", nil).Each("items", "id")...)
	})
	l.repeat(func(int) { l.findsNothing("bob") })
	l.repeat(func(int) {
		key := fmt.Sprint(f.words.Add(1))
		l.persist("root", "on"+key, "PUT /v1/compartments/a/screens/cat", nil)
		l.findsNothing("cat")
		l.persist("root", "off"+key, "DELETE /v1/compartments/a/screens/cat", nil)
		equal(t, "Cat reads once the screen is lifted", l.persist("cat", "", "GET /v1/items/"+f.advice, nil)["id"], f.advice)
	})
	l.progress()
	fault(l)
	l.progress()
	l.end()
	f.audit(t)
}

func (l *load) repeat(round func(n int)) {
	done := new(atomic.Int64)
	l.rounds = append(l.rounds, done)
	l.clients.Go(func() {
		for ; !l.ending.Load(); done.Add(1) {
			round(int(done.Load()))
			time.Sleep(5 * time.Millisecond)
		}
	})
}

// progress waits until each client has finished enough new rounds for a writer to have made every kind of write.
func (l *load) progress() {
	var from []int64
	for _, done := range l.rounds {
		from = append(from, done.Load())
	}
	for i, done := range l.rounds {
		eventually(l.t, "the clients get on", func() bool { return done.Load() > from[i]+kindsOfWrite })
	}
}

func (l *load) end() {
	l.ending.Store(true)
	l.clients.Wait()
}

// turnedAway waits until as many requests as there are clients have been told that the database is unavailable.
func (l *load) turnedAway() {
	from := l.unavailable.Load()
	eventually(l.t, "requests get 503", func() bool { return l.unavailable.Load() >= from+int64(len(l.rounds)) })
}

func (l *load) findsNothing(person string) {
	got := fmt.Sprint(l.persist(person, "", "POST /v1/retrieve", search("advice")), l.persist(person, "", "GET /v1/items", nil))
	equal(l.t, person+" got the marker while screened", strings.Contains(got, marker), false)
}

// persist sends a request until it succeeds. Only a broken connection, a 429 or a 503 may stand in the way.
func (l *load) persist(person, key, request string, body any) JSON {
	method, path, _ := strings.Cut(request, " ")
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	defer cancel()
	for ; ; time.Sleep(50 * time.Millisecond) {
		var reply JSON
		var into any = &reply
		if method == http.MethodDelete {
			into = nil
		}
		err := l.as(l.t, person).Once(key).Do(ctx, method, path, body, into)
		if err == nil {
			return reply
		}
		if !client.Transient(err) || ctx.Err() != nil {
			l.t.Errorf("%s as %s: %v", request, person, err)
			l.ending.Store(true)
			return nil
		}
		if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Code == "database_unavailable" {
			l.unavailable.Add(1)
		}
	}
}
