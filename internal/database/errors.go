package database

import (
	"context"
	"errors"
	"io"
	"net"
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

// Unavailable reports whether err means that Postgres is down, restarting or out of resources.
func Unavailable(err error) bool {
	if code := Code(err); code != "" {
		return strings.HasPrefix(code, "08") || strings.HasPrefix(code, "53") || strings.HasPrefix(code, "57")
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[*net.OpError](err)
	return connecting || network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, context.DeadlineExceeded)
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
