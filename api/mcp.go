package api

import (
	"bytes"
	"io"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/ringfence/ringfence/api/mcp"
	"github.com/ringfence/ringfence/compartments/grants"
	"github.com/ringfence/ringfence/internal/outside"
	"github.com/ringfence/ringfence/internal/refusal"
)

// mcpRoutes puts the MCP server behind the same token check, limits, decoder and problems as every other route.
func (a *API) mcpRoutes() {
	server := mcp.New(a.Library, grants.New(a.Pool), mcp.Input{Decode: decode, Schema: wholeSchema})
	origins := http.NewCrossOriginProtection()
	serve := func(w http.ResponseWriter, r *http.Request) error {
		if origins.Check(r) != nil {
			return refusal.Denied("a page on another origin may not call this server").At("Origin")
		}
		c, err := a.authenticate(r)
		if err != nil {
			return err
		}
		r, leave, err := a.Admit(r, c)
		defer leave()
		if err != nil {
			return err
		}
		var message []byte
		if err := receive(w, r, c, defaultMaxBody, &message); err != nil {
			return err
		}
		if bytes.HasPrefix(bytes.TrimSpace(message), []byte("[")) { // its calls would share one caller, concurrently
			return refusal.New(refusal.Malformed, "batch", "must be one JSON-RPC message, not a batch").At("body")
		}
		r.Body = io.NopCloser(bytes.NewReader(message))
		server.Serve(patient{w}, r, c, func(err error) any { return a.problemFor(r, err) })
		return nil
	}
	a.Post("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			a.fail(w, r, err)
		}
	})
	a.Get("/.well-known/oauth-protected-resource/mcp", a.protectedResource)
}

// protectedResource tells an MCP client where to get a token, as RFC 9728 has it.
func (a *API) protectedResource(w http.ResponseWriter, r *http.Request) {
	provider := a.Directory.Provider()
	if provider == nil {
		a.fail(w, r, refusal.Absent("identity provider"))
		return
	}
	resource := "http://" + r.Host + "/mcp"
	if r.TLS != nil || outside.Remote(resource) {
		resource = "https://" + r.Host + "/mcp"
	}
	a.reply(w, r, http.StatusOK, map[string]any{"resource": resource, "resource_name": "Ringfence",
		"authorization_servers": []string{provider.Issuer()}, "bearer_methods_supported": []string{"header"}})
}

// wholeSchema is a type's schema as the OpenAPI document would give it, without references, which many models' tool calls cannot follow.
func wholeSchema(t reflect.Type) any {
	registry := newSpec().Components.Schemas
	var inline func(*huma.Schema) *huma.Schema
	inline = func(s *huma.Schema) *huma.Schema {
		if s == nil {
			return nil
		}
		if s.Ref != "" {
			target := *registry.SchemaFromRef(s.Ref)
			target.Description = s.Description
			s = &target
		}
		for name, property := range s.Properties {
			s.Properties[name] = inline(property)
		}
		for i, choice := range s.AnyOf {
			s.AnyOf[i] = inline(choice)
		}
		s.Items = inline(s.Items)
		if values, ok := s.AdditionalProperties.(*huma.Schema); ok {
			s.AdditionalProperties = inline(values)
		}
		return s
	}
	return inline(registry.Schema(t, true, ""))
}
