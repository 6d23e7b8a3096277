package oracletest_test

import (
	"net/http"
	"regexp"

	"github.com/ringfence/ringfence/internal/apitest"
	oracle "github.com/ringfence/ringfence/internal/oracletest"
)

var sourceTitles = regexp.MustCompile(`BEGIN \w+\nFrom: (.*)\n`)

// retrieveAfresh opens every third conversation with the MCP tool, and puts its reply in REST's shape.
func (h *history) retrieveAfresh(now oracle.Moment, person string, body JSON, want int) apitest.Reply {
	h.t.Helper()
	if len(h.Conversations)%3 != 0 || want != 200 || !h.People[person].Active {
		return h.read(now, person, "POST /v1/retrieve", body, want)
	}
	caller := h.callers[person].On(pick(h, h.instances))
	caller.Header = http.Header{"Accept": {"application/json, text/event-stream"}}
	r := caller.Call("POST /mcp", JSON{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": JSON{"name": "retrieve", "arguments": body}})
	h.checkMarkers(now, person, "the retrieve tool", r.Body)
	r.JSON = r.Object("result.structuredContent")
	titles, results := sourceTitles.FindAllStringSubmatch(r.Str("sources"), -1), r.List("results")
	h.same("the retrieve tool's status and sources", []int{r.Status, len(titles)}, []int{200, len(results)})
	for i, result := range results {
		result["title"] = titles[i][1]
	}
	return r
}
