package client

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	tries        = 5
	longestPause = time.Minute
	// longestTry allows for a large file on a slow line, and its extraction.
	longestTry = 30 * time.Minute
)

// Transient reports whether the same request might succeed later.
func Transient(err error) bool {
	if problem, ok := errors.AsType[*Problem](err); ok {
		switch problem.Status {
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return true
		}
		return false
	}
	_, sending := errors.AsType[*url.Error](err)
	_, reading := errors.AsType[*net.OpError](err)
	return (sending && !untrusted(err)) || reading || errors.Is(err, io.ErrUnexpectedEOF)
}

// Persist is Do for a request that is safe to repeat. It tries a few times while the failure is Transient,
// waiting for pause and then twice as long each time, or as long as the server asks.
func (c Client) Persist(ctx context.Context, pause time.Duration, method, path string, body, into any) error {
	for try := 1; ; try, pause = try+1, 2*pause {
		bounded, cancel := context.WithTimeout(ctx, longestTry)
		err := c.Do(bounded, method, path, body, into)
		cancel()
		if try == tries || !Transient(err) {
			return err
		}
		wait := pause
		if problem, ok := errors.AsType[*Problem](err); ok {
			wait = max(pause, min(problem.RetryAfter, longestPause))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}
