// Package client calls a running Ringfence over REST, for the commands, the demo and the tests.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Client calls as one person.
type Client struct {
	URL, Token string
	// Header is added to each request.
	Header http.Header
	// Authority is whom to trust for the server's certificate, if not the system's authorities.
	Authority Authority
}

// Problem is a refusal by the server.
type Problem struct {
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	Field  string `json:"field"`
	// RetryAfter is how long the server asked to be left alone, if it did.
	RetryAfter time.Duration `json:"-"`
}

func (p *Problem) Error() string { return p.Detail }

// largeUpload is the size from which the server is asked before it is sent a file, so that a refusal
// arrives as one and not as a broken connection.
const largeUpload = 1 << 20

func newRequest(ctx context.Context, method, url string, body any) (*http.Request, error) {
	switch body := body.(type) {
	case nil:
		return http.NewRequestWithContext(ctx, method, url, nil)
	case []byte:
		return http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	case *io.SectionReader:
		request, err := http.NewRequestWithContext(ctx, method, url, io.NewSectionReader(body, 0, body.Size()))
		if err != nil {
			return nil, err
		}
		if request.ContentLength = body.Size(); body.Size() >= largeUpload {
			request.Header.Set("Expect", "100-continue")
		}
		return request, nil
	}
	raw, err := json.Marshal(body, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	request, err := newRequest(ctx, method, url, raw)
	if err == nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return request, err
}

// Send returns the reply whatever its status. body is nil, raw bytes, an *io.SectionReader to stream from
// its start, or a value to send as JSON.
func (c Client) Send(ctx context.Context, method, path string, body any) (*http.Response, error) {
	request, err := newRequest(ctx, method, strings.TrimSuffix(c.URL, "/")+path, body)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, c.Header)
	request.Header.Set("Authorization", "Bearer "+c.Token)
	response, err := cmp.Or(c.Authority.transport, usual).Do(request)
	if untrusted(err) {
		return nil, fmt.Errorf("check the server's certificate (--ca names a private authority): %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("reach Ringfence (is it serving?): %w", err)
	}
	return response, nil
}

// Do sends a request, and reads the reply into into: nil, an io.Writer, or a pointer for JSON. A refusal is a *Problem.
func (c Client) Do(ctx context.Context, method, path string, body, into any) error {
	response, err := c.Send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		problem := &Problem{Status: response.StatusCode, Detail: "the server answered " + response.Status}
		_ = json.UnmarshalRead(response.Body, problem) // a proxy's error page leaves the status to speak
		if problem.Code == "" && response.StatusCode == http.StatusBadRequest && response.TLS == nil {
			problem.Detail += "; if it has TLS, begin its address with https://"
		}
		if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16); err == nil {
			problem.RetryAfter = time.Duration(seconds) * time.Second
		}
		if id := response.Header.Get("X-Request-Id"); id != "" && response.StatusCode == http.StatusInternalServerError {
			problem.Detail += " (request " + id + " in its log)"
		}
		return problem
	}
	switch into := into.(type) {
	case nil:
		_, err = io.Copy(io.Discard, response.Body)
	case io.Writer:
		_, err = io.Copy(into, response.Body)
	default:
		err = json.UnmarshalRead(response.Body, into)
	}
	return err
}
