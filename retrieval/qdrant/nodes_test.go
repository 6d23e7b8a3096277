package qdrant_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/qdranttest"
	"github.com/ringfence/ringfence/internal/tlstest"
	"github.com/ringfence/ringfence/retrieval/qdrant"
)

func TestAKeyAndTLS(t *testing.T) {
	t.Parallel()
	cert, key := tlstest.Write(t, t.TempDir(), time.Now().Add(time.Hour))
	node := qdranttest.Nodes(t, 1, "QDRANT__SERVICE__API_KEY=zqkey", "QDRANT__SERVICE__ENABLE_TLS=true", "QDRANT__TLS__CERT="+cert, "QDRANT__TLS__KEY="+key)[0]
	config := qdrant.Config{URLs: []string{strings.Replace(node.URL, "http", "https", 1)}, APIKey: "zqkey", CA: cert, Patience: 30 * time.Second}
	f, ann, _ := chambers(apitest.Start(t, apitest.Options{Qdrant: &config}))
	equal(t, "found", []string{ann.Add("laches", nil)}, ann.Find("laches"))

	for _, key := range []string{"", "wrong"} {
		refused := config
		refused.APIKey = key
		_, err := qdrant.Open(t.Context(), f.Pool, slog.Default(), refused)
		equal(t, "with the key "+key, errors.Is(err, qdrant.ErrKey), true)
	}
	untrusting := config
	untrusting.CA = ""
	other, bob, _ := chambers(apitest.Start(t, apitest.Options{Qdrant: &untrusting}))
	bob.Refused(503, "POST /v1/retrieve", JSON{"query": "laches"})
	equal(t, "the log names the cause, and not the key", []bool{strings.Contains(other.Logs(), "certificate"), strings.Contains(other.Logs(), "zqkey")}, "[true false]")
}

func TestAConfigurationThatCannotWorkIsRefused(t *testing.T) {
	for want, c := range map[string]qdrant.Config{
		"a scheme":     {URLs: []string{"localhost:6334"}},
		"a host":       {URLs: []string{"http://localhost:6334", "http://localhost:6334/collections"}},
		"gRPC port":    {URLs: []string{"https://user:secret@localhost"}},
		"out of range": {URLs: []string{"http://localhost:99999"}},
		"https":        {URLs: []string{"http://localhost"}, CA: "ca.pem"},
		"no such file": {URLs: []string{"https://localhost"}, CA: "ca.pem"},
		"no PEM":       {URLs: []string{"https://localhost"}, CA: "nodes_test.go"},
		"shards":       {Shards: -1},
	} {
		if err := c.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want an error with %q", c, err, want)
		}
	}
	must(t, qdrant.Config{URLs: []string{"http://[::1]:6334/", " https://qdrant.internal"}}.Check())
}
