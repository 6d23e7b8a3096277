package api

import (
	"encoding/json/v2"
	"net/http"
)

// events is a reply of server-sent events. Until the first is sent, an error is an ordinary problem; after
// that, it is a last event named error. data is sent as JSON, unless it is raw bytes. name may be empty.
type events func(send func(name string, data any) error) error

func (a *API) sendEvents(w http.ResponseWriter, r *http.Request, run events) {
	begun := false
	send := func(name string, data any) (err error) {
		body, raw := data.([]byte)
		if !raw {
			if body, err = json.Marshal(data); err != nil {
				return err
			}
		}
		if !begun {
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the stream back
			begun = true
		}
		if name != "" {
			name = "event: " + name + "\n"
		}
		if _, err := (patient{w}).Write([]byte(name + "data: " + string(body) + "\n\n")); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	}
	if err := run(send); err != nil && begun {
		_ = send("error", a.problemFor(r, err))
	} else if err != nil {
		a.fail(w, r, err)
	}
}
