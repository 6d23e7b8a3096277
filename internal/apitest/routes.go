package apitest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Route is one operation of the OpenAPI document.
type Route struct {
	// Pattern is such as "GET /v1/items/{id}".
	Pattern   string
	Operation JSON
	document  JSON
}

// Routes reads the server's OpenAPI document, so that a test covers a route from the day it is added.
func (s *Server) Routes() (routes []Route) {
	s.t.Helper()
	document := s.Bearer("").OK("GET /openapi.json", nil)
	for path, methods := range document.Object("paths") {
		for method, operation := range methods.(map[string]any) {
			routes = append(routes, Route{strings.ToUpper(method) + " " + path, operation.(map[string]any), document})
		}
	}
	slices.SortFunc(routes, func(a, b Route) int { return strings.Compare(a.Pattern, b.Pattern) })
	return routes
}

// Resolve follows a schema's reference, if it is one or is one or null.
func (r Route) Resolve(schema JSON) JSON {
	if choices := schema.List("anyOf"); choices != nil {
		schema = choices[0]
	}
	if ref, ok := strings.CutPrefix(schema.Str("$ref"), "#/"); ok {
		return r.document.Object(strings.ReplaceAll(ref, "/", "."))
	}
	return schema
}

// Body is the schema of the JSON that the route takes, or nil.
func (r Route) Body() JSON {
	return r.Resolve(r.Operation.Object("requestBody.content.application/json.schema"))
}

// Success gives the media types of a successful reply, with their schemas.
func (r Route) Success() JSON {
	for status := range r.Operation.Object("responses") {
		if strings.HasPrefix(status, "2") {
			return r.Operation.Object("responses." + status + ".content")
		}
	}
	return nil
}

// Contract returns a check that the reply to a request, such as "GET /v1/me", is as the OpenAPI document says.
func (s *Server) Contract() func(request string, r Reply) error {
	s.t.Helper()
	routes, compiler := s.Routes(), jsonschema.NewCompiler()
	compiler.AssertFormat()
	must(s.t, compiler.AddResource("urn:openapi", map[string]any(routes[0].document)))
	schemas := map[string]*jsonschema.Schema{}
	for _, route := range routes {
		for status := range route.Operation.Object("responses") {
			for mediaType, content := range route.Operation.Object("responses." + status + ".content") {
				schema := JSON(content.(map[string]any)).Object("schema")
				if ref := schema.Str("$ref"); ref != "" && strings.HasSuffix(mediaType, "json") {
					compiled, err := compiler.Compile("urn:openapi" + ref)
					must(s.t, err)
					schemas[route.Pattern+" "+status] = compiled
				}
			}
			if key := route.Pattern + " " + status; schemas[key] == nil {
				schemas[key] = nil // documented, but not as JSON
			}
		}
	}
	return func(request string, r Reply) error {
		method, target, _ := strings.Cut(request, " ")
		path, _, _ := strings.Cut(target, "?")
		status := strconv.Itoa(r.Status)
		if r.Status >= 400 {
			status = "default"
		}
		schema, documented := schemas[method+" "+s.Find(chi.NewRouteContext(), method, path)+" "+status]
		switch {
		case !documented:
			return fmt.Errorf("%s: status %d is not documented", request, r.Status)
		case schema == nil:
			return nil
		}
		return schema.Validate(map[string]any(r.JSON))
	}
}
