package api

import (
	"cmp"
	"encoding"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"

	"github.com/go-chi/chi/v5"

	"github.com/ringfence/ringfence/internal/refusal"
)

const maxParameter = 4096

// parameter is a field that is filled from the path, the query or a header.
type parameter struct {
	in, name string
	field    reflect.StructField
}

type parameters []parameter

func parametersOf(t reflect.Type) (all parameters) {
	for _, field := range reflect.VisibleFields(t) {
		for _, in := range []string{"path", "query", "header"} {
			if name := field.Tag.Get(in); name != "" {
				all = append(all, parameter{in, name, field})
			}
		}
	}
	return all
}

// bind fills into from the request, and refuses a query parameter that it has no field for.
func (all parameters) bind(r *http.Request, into reflect.Value) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return refusal.New(refusal.Malformed, "malformed_query", "the query string is not properly escaped")
	}
	for _, p := range all {
		var values []string
		switch p.in {
		case "path":
			value, _ := url.PathUnescape(chi.URLParam(r, p.name)) // net/url escaped it
			values = []string{value}
		case "header":
			values = r.Header.Values(p.name)
		default:
			values = query[p.name]
			delete(query, p.name)
		}
		if err := p.set(into.FieldByIndex(p.field.Index), values); err != nil {
			return err
		}
	}
	if len(query) > 0 {
		return refusal.New(refusal.Invalid, "unknown_parameter", "is not a parameter of this route").At(shorten(slices.Sorted(maps.Keys(query))[0]))
	}
	return nil
}

func (p parameter) set(field reflect.Value, values []string) error {
	if len(values) > 1 && field.Kind() != reflect.Slice {
		return refusal.Bad(p.name, "is given twice")
	}
	if len(values) > 0 && field.Kind() == reflect.Slice {
		field.Set(reflect.MakeSlice(field.Type(), len(values), len(values)))
	}
	for i, value := range values {
		target := field
		if field.Kind() == reflect.Slice {
			target = field.Index(i)
		}
		if err := cmp.Or(refusal.Text(p.name, value, maxParameter), p.parse(target, value)); err != nil {
			return err
		}
	}
	return nil
}

func (p parameter) parse(target reflect.Value, text string) (err error) {
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	switch into := target.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		err = into.UnmarshalText([]byte(text))
	case *bool:
		*into, err = strconv.ParseBool(text)
	case *int:
		*into, err = strconv.Atoi(text)
	case *int64:
		*into, err = strconv.ParseInt(text, 10, 64)
	default:
		target.SetString(text)
	}
	if err != nil {
		return refusal.Bad(p.name, "%s", expectation(target.Type(), err))
	}
	return nil
}
