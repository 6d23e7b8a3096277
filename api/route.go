package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"mime"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ringfence/ringfence/api/chat"
	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/quota"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/retrieval/extract"
)

// Limits on a request.
const (
	defaultMaxBody = 4 << 20
	largeMaxBody   = 64 << 20
	maxKey         = 255
	// A body needs room once it is past smallBody, and one caller gets only so much of it.
	smallBody        = 1 << 20
	maxUploadingEach = extract.MaxFile
	// A body must arrive, and a reply be taken, within transferGrace plus its size at minRate bytes a second.
	transferGrace = 30 * time.Second
	minRate       = 100 << 10
)

// route describes one operation.
type route struct {
	pattern string // method and path
	id      string
	summary string
	status  int   // 200 by default, or 204 with no reply
	maxBody int64 // defaultMaxBody by default
	// reply is the usual JSON reply of a route whose R is any.
	reply reflect.Type
}

// none stands for no parameters, no body or no reply.
type none struct{}

// download is a reply that is not JSON. With a name, it is a file to save.
type download struct {
	contentType, name string
	write             func(io.Writer) error
}

// handle adds a route that needs a token. P's fields are tagged path, query or header; with chat.Forwarded, the caller
// is the person whom it names. B is the JSON body, []byte for a raw one, or none. R is the JSON reply, download, events
// or none; as any, it may be any of the first three.
func handle[P, B, R any](a *API, rt route, call func(context.Context, *compartments.Caller, P, B) (R, error)) {
	method, path, _ := strings.Cut(rt.pattern, " ")
	rt.maxBody, rt.status = cmp.Or(rt.maxBody, defaultMaxBody), cmp.Or(rt.status, http.StatusOK)
	if reflect.TypeFor[R]() == reflect.TypeFor[none]() {
		rt.status = http.StatusNoContent
	}
	params := parametersOf(reflect.TypeFor[P]())
	a.describe(method, path, rt, params, reflect.TypeFor[B](), cmp.Or(rt.reply, reflect.TypeFor[R]()))
	a.MethodFunc(method, path, func(w http.ResponseWriter, r *http.Request) {
		var p P
		var body B
		var result R
		c, err := a.authenticate(r)
		if err == nil {
			err = params.bind(r, reflect.ValueOf(&p).Elem())
		}
		// A broker's request counts against the person whom it names. Anyone else's is counted before its names are
		// looked at, since refusing them writes to the audit log.
		who, forwarded := any(&p).(*chat.Forwarded)
		brokered := forwarded && err == nil && c.Has(compartments.Broker)
		if brokered {
			c, err = who.Asker(r.Context(), c, a.OpenWebUISecret)
		}
		if err == nil {
			var leave func()
			r, leave, err = a.Admit(r, c)
			defer leave()
		}
		if forwarded && !brokered && err == nil {
			c, err = who.Asker(r.Context(), c, a.OpenWebUISecret)
		}
		if err == nil {
			err = receive(w, r, c, rt.maxBody, &body)
		}
		if err == nil {
			result, err = call(r.Context(), c, p, body)
		}
		if err != nil {
			a.fail(w, r, err)
			return
		}
		a.reply(w, r, rt.status, result)
	})
}

func (a *API) authenticate(r *http.Request) (*compartments.Caller, error) {
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, refusal.New(refusal.Unauthenticated, "unauthenticated", "send a token as Authorization: Bearer TOKEN")
	}
	select {
	case <-a.Ready:
		return a.Directory.Authenticate(r.Context(), strings.TrimSpace(bearer))
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

type seatKey struct{}

// Admit counts a request against its caller's limits. Whatever the error, it returns the request to go on with,
// and a function to call when the reply has been sent.
func (a *API) Admit(r *http.Request, c *compartments.Caller) (_ *http.Request, leave func(), _ error) {
	seat, err := a.quota.Admit(r.Context(), quota.Caller{Tenant: c.Tenant(), Person: c.ID(), Agent: c.Agent()})
	if err != nil {
		return r, func() {}, err
	}
	return r.WithContext(context.WithValue(r.Context(), seatKey{}, seat)), seat.Leave, nil
}

// receive reads the body into into, and gives the caller the request's idempotency key.
func receive(w http.ResponseWriter, r *http.Request, c *compartments.Caller, limit int64, into any) error {
	raw, err := readBody(w, r, limit)
	if err != nil {
		return err
	}
	if key := r.Header.Get("Idempotency-Key"); key != "" && r.Method != http.MethodGet {
		if err := refusal.Text("Idempotency-Key", key, maxKey); err != nil {
			return err
		}
		c.Once(key, []byte(r.Method), []byte(r.URL.RequestURI()), raw)
	}
	if file, ok := into.(*[]byte); ok {
		*file = raw
		return nil
	}
	return decode(raw, into)
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return refusal.New(refusal.TooLarge, "body_too_large", "must be at most %d bytes", limit).At("body")
	}
	switch {
	case r.ContentLength == 0:
		return nil, nil
	case r.ContentLength > limit:
		return nil, tooLarge()
	case r.ContentLength > 0:
		limit = r.ContentLength
	}
	control := http.NewResponseController(w)
	body := &arrival{request: r, body: http.MaxBytesReader(w, r.Body, limit), limit: limit, setDeadline: control.SetReadDeadline, due: transferDeadline(0)}
	raw, err := gather(body, r.ContentLength)
	if err != nil {
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return nil, tooLarge()
		}
		return nil, refusal.New(refusal.Malformed, "incomplete_body", "did not arrive whole and in time").At("body")
	}
	return raw, nil
}

// gather is io.ReadAll for a body of a size that is negative if unknown. One that fails costs only the bytes that
// arrived, where a growing buffer would by then have cost up to four times as many.
func gather(body io.Reader, size int64) ([]byte, error) {
	var pieces [][]byte
	piece := make([]byte, 0, min(max(size+1, bytes.MinRead), defaultMaxBody))
	for {
		n, err := body.Read(piece[len(piece):cap(piece)])
		switch piece = piece[:len(piece)+n]; {
		case errors.Is(err, io.EOF) && pieces == nil:
			return piece, nil
		case errors.Is(err, io.EOF):
			return bytes.Join(append(pieces, piece), nil), nil
		case err != nil:
			return nil, err
		case len(piece) == cap(piece):
			pieces, piece = append(pieces, piece), make([]byte, 0, min(2*cap(piece), defaultMaxBody))
		}
	}
}

// arrival reads a body that must keep coming: it may neither pause for transferGrace nor fall that far behind minRate.
// Time that it spends waiting for room is not counted.
type arrival struct {
	request     *http.Request
	body        io.Reader
	limit, size int64 // the most that may come, and what has
	setDeadline func(time.Time) error
	due         time.Time // of the next byte, by minRate
}

func (a *arrival) Read(p []byte) (int, error) {
	deadline := transferDeadline(0)
	if a.due.Before(deadline) {
		deadline = a.due
	}
	_ = a.setDeadline(deadline)
	n, err := a.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, err // the deadline stays, since the server goes on to read what is left
	}
	_ = a.setDeadline(time.Time{})
	a.due = a.due.Add(time.Duration(n) * time.Second / minRate)
	if a.size += int64(n); n > 0 && a.size > smallBody {
		began := time.Now()
		err = cmp.Or(a.makeRoom(a.request.Context(), int64(n)), err)
		a.due = a.due.Add(time.Since(began))
	}
	return n, err
}

// makeRoom takes the caller's own room first, so that a body which waits for it holds none of everyone's.
func (a *arrival) makeRoom(ctx context.Context, n int64) error {
	u, shared := ctx.Value(uploadKey{}).(*upload)
	if seat, ok := ctx.Value(seatKey{}).(*quota.Seat); ok {
		share := a.limit
		if shared { // the largest body of its kind takes all that the caller has
			share *= maxUploadingEach / u.room.largest
		}
		if err := seat.Hold(ctx, share); err != nil {
			return err
		}
	}
	if shared {
		return u.hold(ctx, n)
	}
	return nil
}

func transferDeadline(size int64) time.Time {
	return time.Now().Add(transferGrace + time.Duration(size/minRate)*time.Second)
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (a *API) reply(w http.ResponseWriter, r *http.Request, status int, result any) {
	switch result := result.(type) {
	case none:
		w.WriteHeader(status)
	case events:
		a.sendEvents(w, r, result)
	case download:
		a.sendDownload(w, r, status, result)
	default:
		a.sendJSON(w, r, status, "application/json", result)
	}
}

func (a *API) sendJSON(w http.ResponseWriter, r *http.Request, status int, contentType string, value any) {
	body := buffers.Get().(*bytes.Buffer)
	body.Reset()
	if err := json.MarshalWrite(body, value, json.Deterministic(true), jsontext.AllowDuplicateNames(true)); err != nil { // none can arise, and checking costs
		a.fail(w, r, err)
		return
	}
	body.WriteByte('\n')
	send(w, status, contentType, body.Bytes())
	if body.Cap() <= 1<<20 {
		buffers.Put(body)
	}
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = patient{w}.Write(body) // a client that has gone cannot be told
}

// patient gives each write its own deadline, so that a stalled client is dropped and a slow one is not.
type patient struct{ http.ResponseWriter }

func (p patient) Write(b []byte) (int, error) {
	_ = http.NewResponseController(p.ResponseWriter).SetWriteDeadline(transferDeadline(int64(len(b))))
	return p.ResponseWriter.Write(b)
}

func (a *API) sendDownload(w http.ResponseWriter, r *http.Request, status int, d download) {
	h := w.Header()
	h.Set("Content-Type", d.contentType)
	h.Set("Content-Security-Policy", "sandbox; default-src 'none'; style-src 'unsafe-inline'")
	if d.name != "" {
		h.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": d.name}))
	}
	out := &unstarted{patient: patient{w}, status: status}
	switch err := d.write(out); {
	case err == nil:
	case !out.started:
		h.Del("Content-Disposition")
		a.fail(w, r, err)
	default:
		a.logFault(r, err)
		panic(http.ErrAbortHandler) // break the connection, so that a part is not taken for the whole
	}
}

// unstarted holds the status back until there is something to send, so that an early failure can be a problem.
type unstarted struct {
	patient
	status  int
	started bool
}

func (u *unstarted) Write(b []byte) (int, error) {
	if !u.started {
		u.started = true
		u.WriteHeader(u.status)
	}
	return u.patient.Write(b)
}
