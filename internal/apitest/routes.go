package apitest

import (
	"slices"
	"strings"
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
