package main

import "github.com/ringfence/ringfence/internal/client"

// remoteFlags are for commands that call a running server as one person.
type remoteFlags struct {
	URL   string `default:"http://${address}" help:"The server."`
	Token string `required:"" placeholder:"TOKEN" help:"A bearer token, from \"ringfence token\"."`
}

func (f remoteFlags) client() client.Client { return client.Client{URL: f.URL, Token: f.Token} }
