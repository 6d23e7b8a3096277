package api

import (
	"io"
	"net/http"
)

// The pages read bodies, send files and events, and turn errors into words just as the routes do.

// ProblemFor says what a caller may be told of an error, and logs it if it is a fault.
func (a *API) ProblemFor(r *http.Request, err error) *Problem { return a.problemFor(r, err) }

// ReadBody reads up to limit bytes, in a time that depends on their number.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	return readBody(w, r, limit)
}

// Send sends a whole reply, and drops a client that stalls.
func Send(w http.ResponseWriter, status int, contentType string, body []byte) {
	send(w, status, contentType, body)
}

// SendFile sends a reply that a browser will not run. With a name, it is a file to save.
func (a *API) SendFile(w http.ResponseWriter, r *http.Request, contentType, name string, write func(io.Writer) error) {
	a.sendDownload(w, r, http.StatusOK, download{contentType, name, write})
}

// SendEvents streams server-sent events. An error is sent as a Problem.
func (a *API) SendEvents(w http.ResponseWriter, r *http.Request, run func(send func(name string, data any) error) error) {
	a.sendEvents(w, r, run)
}
