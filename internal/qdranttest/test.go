package qdranttest

import (
	"os/exec"
	"testing"
)

// Nodes starts a Qdrant of the test's own, or with n above one a cluster, for as long as the test runs. It skips the
// test if there is no qdrant on PATH.
func Nodes(t testing.TB, n int, settings ...string) []*Server {
	t.Helper()
	program, err := exec.LookPath("qdrant")
	if err != nil {
		t.Skip("SKIPPED: this test stops and starts its own Qdrant, and there is no qdrant on PATH")
	}
	nodes := make([]*Server, n)
	for i := range nodes {
		if nodes[i], err = New(program, t.TempDir(), settings...); err != nil {
			t.Fatal(err)
		}
		if n > 1 {
			nodes[i].Join(nodes[0])
		}
		t.Cleanup(func() { _ = nodes[i].Kill() })
		if err := nodes[i].Start(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	return nodes
}

// Dir is the folder that holds the node's data.
func (s *Server) Dir() string { return s.dir }
