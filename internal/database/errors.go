package database

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Code is the SQLSTATE of err, or "".
func Code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// outages are the SQLSTATEs, or their classes, of a lost connection, exhausted resources, a shutdown, a failing
// disk, and a server that has become a standby.
var outages = []string{"08", "53", "57", "58", "25006"}

// Unavailable reports whether err means that Postgres is down, silent, restarting or out of resources.
func Unavailable(err error) bool {
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
		return true
	}
	if code := Code(err); code != "" {
		return slices.ContainsFunc(outages, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || slices.ContainsFunc([]error{errSilent, errClosed, io.ErrUnexpectedEOF, pgconn.ErrConnClosed, context.DeadlineExceeded},
		func(cause error) bool { return errors.Is(err, cause) })
}

// Redact words err for a log. The messages of Postgres's data exceptions, and of pgx's failures to encode an
// argument, quote the value.
func Redact(err error) string {
	if code := Code(err); strings.HasPrefix(code, "22") {
		return "Postgres refused a value (SQLSTATE " + code + ")"
	}
	message, _, _ := strings.Cut(err.Error(), "unable to encode")
	return message
}
