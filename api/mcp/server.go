// Package mcp offers the library to models as Model Context Protocol tools, over stateless streamable HTTP.
//
// It keeps nothing between requests: each runs as the caller that its own token proved. An item's text leaves
// only fenced as data and marked with its permitted form, and what a model stores inherits from all that its
// token has read here.
package mcp

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"reflect"
	"runtime/debug"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/compartments/grants"
	"github.com/ringfence/ringfence/retrieval"
)

// Input is how REST reads and describes a body, so that a tool's arguments follow the same rules.
type Input struct {
	Decode func(raw []byte, into any) error
	Schema func(reflect.Type) any
}

// Server answers MCP messages.
type Server struct {
	library   *retrieval.Library
	ledger    *grants.Ledger
	input     Input
	protocol  *sdk.Server
	transport http.Handler
}

// New returns a server with every tool.
func New(library *retrieval.Library, ledger *grants.Ledger, input Input) *Server {
	s := &Server{library: library, ledger: ledger, input: input,
		protocol: sdk.NewServer(&sdk.Implementation{Name: "ringfence", Title: "Ringfence", Version: "1"},
			&sdk.ServerOptions{Instructions: instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}})}
	s.addTools()
	// The SDK's check of the Host header would refuse a proxy on the same machine. It guards servers that
	// need no token against DNS rebinding, and a rebound page has no token.
	s.transport = sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.protocol },
		&sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true, DisableLocalhostProtection: true})
	return s
}

// visit is one HTTP request, as its tool sees it.
type visit struct {
	// ctx ends when the client hangs up. Under older versions of the protocol, the SDK's own does not.
	ctx     context.Context
	caller  *compartments.Caller
	problem func(error) any
}

type visitKey struct{}

// Serve answers a request that holds one message. problem turns an error into what the caller may be shown.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, c *compartments.Caller, problem func(error) any) {
	c.HandToModel()
	s.transport.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), visitKey{}, visit{r.Context(), c, problem})))
}

// add declares a tool. A refusal is the tool's result, not a protocol error, so that the model can read it and do better.
func add[In, Out any](s *Server, tool sdk.Tool, call func(context.Context, *compartments.Caller, In) (Out, error)) {
	tool.InputSchema = s.input.Schema(reflect.TypeFor[In]())
	tool.Annotations.DestructiveHint, tool.Annotations.OpenWorldHint = new(false), new(false)
	run := func(v visit, arguments []byte) (_ *sdk.CallToolResult, err error) {
		defer func() { // the SDK calls from a goroutine of its own, where a panic would end the process
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		var in In
		if err := s.input.Decode(arguments, &in); err != nil {
			return nil, err
		}
		out, err := call(v.ctx, v.caller, in)
		if err != nil {
			return nil, err
		}
		return resultOf(out, false)
	}
	s.protocol.AddTool(&tool, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		v := ctx.Value(visitKey{}).(visit)
		result, err := run(v, request.Params.Arguments)
		if err != nil {
			return resultOf(v.problem(err), true)
		}
		return result, nil
	})
}

// resultOf gives a value both as structured content and as text, since a client may show its model either.
func resultOf(value any, failed bool) (*sdk.CallToolResult, error) {
	structured, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	text := string(structured)
	if found, ok := value.(passages); ok {
		text = found.String()
	}
	return &sdk.CallToolResult{IsError: failed, StructuredContent: jsontext.Value(structured), Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil
}
