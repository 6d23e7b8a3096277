package main

import (
	"context"
	"errors"
	"net"
	"os"

	"github.com/ringfence/ringfence/internal/demo"
)

type demoCommands struct {
	Demo demoCommand `cmd:"" set:"data=ringfence-demo" help:"Show the walls at work in a fictional set of chambers, then keep serving."`
}

type demoCommand struct{ serveCommand }

func (c *demoCommand) Run(ctx context.Context) error {
	if c.TLSCert != "" {
		return errors.New("the demo speaks plain HTTP; to put its data behind TLS, run: ringfence serve --data " + c.Data + " --tls-cert FILE --tls-key FILE")
	}
	if c.Listen == defaultAddress {
		c.Listen = orFreePort(c.Listen)
	}
	return c.serve(ctx, func(ctx context.Context, s *storage, url string) error {
		return demo.Run(ctx, os.Stdout, s.directory, url, c.pages)
	})
}

func orFreePort(address string) string {
	if listener, err := net.Listen("tcp", address); err != nil || listener.Close() != nil {
		return "127.0.0.1:0"
	}
	return address
}
