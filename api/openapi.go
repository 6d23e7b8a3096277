package api

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

func newSpec() *huma.OpenAPI {
	return &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{Title: "Ringfence", Version: "1",
			Description: "Whoever can read an answer can, at that moment, read everything it was made from."},
		Components: &huma.Components{
			Schemas:         schemas{huma.NewMapRegistry("#/components/schemas/", schemaName)},
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer", BearerFormat: "JWT"}},
		},
		Security: []map[string][]string{{"token": {}}},
	}
}

// schemaName keeps the names of the core packages short, and sets those of their subpackages apart.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name := huma.DefaultSchemaNamer(t, hint)
	_, path, _ := strings.Cut(t.PkgPath(), "ringfence/ringfence/")
	if top, sub, nested := strings.Cut(path, "/"); nested && top != "internal" && !strings.HasPrefix(sub, "internal") {
		if prefix := strings.ToUpper(sub[:1]) + sub[1:]; !strings.HasPrefix(name, strings.TrimSuffix(prefix, "s")) {
			return prefix + name
		}
	}
	return name
}

// schemas completes what huma infers from a Go type, so that the packages below need not import it.
type schemas struct{ huma.Registry }

func (s schemas) Schema(t reflect.Type, allowRef bool, hint string) *huma.Schema {
	return s.complete(s.Registry.Schema(t, allowRef, hint), t, map[*huma.Schema]bool{})
}

func (s schemas) MarshalJSON() ([]byte, error) {
	return s.Registry.(interface{ MarshalJSON() ([]byte, error) }).MarshalJSON()
}

// complete lists the values of enumerated types, and says which fields can be null.
func (s schemas) complete(schema *huma.Schema, t reflect.Type, seen map[*huma.Schema]bool) *huma.Schema {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	body := schema
	if schema.Ref != "" {
		body = s.SchemaFromRef(schema.Ref)
	}
	if seen[body] {
		return schema
	}
	seen[body] = true
	if enum, ok := reflect.Zero(t).Interface().(interface{ Values() []string }); ok {
		body.Enum = nil
		for _, value := range enum.Values() {
			body.Enum = append(body.Enum, value)
		}
	}
	if union, ok := reflect.Zero(t).Interface().(interface{ Types() []string }); ok {
		*body = huma.Schema{}
		for _, name := range union.Types() {
			body.AnyOf = append(body.AnyOf, &huma.Schema{Type: name})
		}
		return schema
	}
	if values, ok := body.AdditionalProperties.(*huma.Schema); ok && t.Kind() == reflect.Map {
		s.complete(values, t.Elem(), seen)
	}
	if body.Items != nil {
		body.Nullable = false // an empty list is sent as []
		s.complete(body.Items, t.Elem(), seen)
	}
	if t.Kind() != reflect.Struct {
		return schema
	}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		property := body.Properties[name]
		if property == nil || property.AnyOf != nil {
			continue
		}
		s.complete(property, field.Type, seen)
		if null, ok := reflect.Zero(field.Type).Interface().(interface{ MarshalJSON() ([]byte, error) }); ok && field.Type.Kind() == reflect.String {
			text, _ := null.MarshalJSON()
			property.Nullable = string(text) == "null"
		}
		if property.Ref != "" && field.Type.Kind() == reflect.Pointer && !strings.Contains(options, "omit") {
			body.Properties[name] = &huma.Schema{AnyOf: []*huma.Schema{property, {Type: "null"}}}
		}
	}
	return schema
}

func (a *API) describe(method, path string, rt route, params parameters, body, reply reflect.Type) {
	registry := a.spec.Components.Schemas.(schemas)
	content := func(t reflect.Type, mediaType string) map[string]*huma.MediaType {
		switch t {
		case reflect.TypeFor[none]():
			return nil
		case reflect.TypeFor[[]byte](), reflect.TypeFor[download](), reflect.TypeFor[any]():
			return map[string]*huma.MediaType{"*/*": {Schema: &huma.Schema{}}}
		}
		return map[string]*huma.MediaType{mediaType: {Schema: registry.Schema(t, true, rt.id)}}
	}
	op := &huma.Operation{Method: method, Path: path, OperationID: rt.id, Summary: rt.summary, Tags: []string{strings.Split(path, "/")[2]},
		Responses: map[string]*huma.Response{
			strconv.Itoa(rt.status): {Description: "Done.", Content: content(reply, "application/json")},
			"default":               {Description: "Refused or failed.", Content: content(reflect.TypeFor[Problem](), "application/problem+json")},
		}}
	for _, p := range params {
		schema := registry.complete(huma.SchemaFromField(registry, p.field, rt.id), p.field.Type, map[*huma.Schema]bool{})
		schema.Nullable = false
		op.Parameters = append(op.Parameters, &huma.Param{Name: p.name, In: p.in, Required: p.in == "path", Schema: schema})
	}
	if method != "GET" {
		op.Parameters = append(op.Parameters, &huma.Param{Name: "Idempotency-Key", In: "header", Schema: &huma.Schema{Type: "string", MaxLength: new(maxKey)}})
	}
	if accepted := content(body, "application/json"); accepted != nil {
		optional := accepted["application/json"] != nil && slices.Equal(registry.Schema(body, false, rt.id).Required, nil)
		op.RequestBody = &huma.RequestBody{Required: !optional, Content: accepted, Description: "At most " + strconv.FormatInt(rt.maxBody>>20, 10) + " MiB."}
	}
	a.spec.AddOperation(op)
}
