package main

import (
	"errors"
	"strings"

	"github.com/ringfence/ringfence/internal/client"
)

// remoteFlags are for commands that call a running server as one person.
type remoteFlags struct {
	URL   string           `default:"http://${address}" placeholder:"URL" help:"Where the server is (default: ${default})."`
	Token string           `required:"" placeholder:"TOKEN" help:"A bearer token, from \"ringfence token\"."`
	CA    client.Authority `placeholder:"FILE" help:"Trust the authorities in this PEM file for the server's certificate, and not the system's."`
}

// Validate catches an address given without its scheme.
func (f remoteFlags) Validate() error {
	if !strings.HasPrefix(f.URL, "http://") && !strings.HasPrefix(f.URL, "https://") {
		return errors.New("--url must begin with http:// or https://")
	}
	return nil
}

func (f remoteFlags) client() client.Client {
	return client.Client{URL: f.URL, Token: f.Token, Authority: f.CA}
}
