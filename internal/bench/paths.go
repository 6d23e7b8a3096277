package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
)

// Paths times every feature through every interface that offers it: in a firm of a usual size with inputs of a
// usual size, and then with ten times as much of both.
type Paths struct {
	Setup
	// Data has sets in BEIR's layout, and mail in files/eml and files/msg.
	Data string
	// Only, if set, chooses features by name or route.
	Only     *regexp.Regexp
	Via      []string
	Embedder string
	// Duration is how long one feature is repeated for, through one interface at one size.
	Duration time.Duration
}

// PathRow is one feature through one interface. Each pair is for the usual size and for ten times that.
type PathRow struct {
	Feature string `json:"feature"`
	Via     string `json:"via"`
	// Minor marks a feature that has no name but its request.
	Minor   bool       `json:"minor,omitempty"`
	Median  [2]float64 `json:"p50_ms"`
	Fastest [2]float64 `json:"fastest_ms"`
}

var scales = [2]int{1, 10}

// Run returns the rows that it could time. It fails if any request did, or if the server has a route or a tool
// that no feature calls.
func (p Paths) Run(ctx context.Context) (rows []*PathRow, err error) {
	root, err := Checkout(ctx)
	if err != nil {
		return nil, err
	}
	material, err := readMaterial(cmp.Or(p.Data, filepath.Join(root, "..", "shared", "data")))
	if err != nil {
		return nil, err
	}
	var faults []error
	rowOf := map[[2]string]*PathRow{}
	timeAll := func(f *firm, size int, features []feature) {
		for _, feature := range features {
			for _, way := range ways {
				if !slices.Contains(p.Via, way.name) || !way.offers(feature) || ctx.Err() != nil {
					continue
				}
				key := [2]string{feature.title(), way.name}
				if rowOf[key] == nil {
					rowOf[key] = &PathRow{Feature: key[0], Via: key[1], Minor: feature.name == ""}
					rows = append(rows, rowOf[key])
				}
				if err := p.repeat(ctx, f, feature, way, rowOf[key], size); err != nil {
					p.say("%v", err)
					faults = append(faults, fmt.Errorf("%s failed by %s at %dx", key[0], key[1], f.scale))
				}
			}
		}
	}
	if chosen := p.choose(features); len(chosen) > 0 {
		for size, scale := range scales {
			p.say("Storing a firm at %dx", scale)
			err := p.inFirm(ctx, root, material, scale, []string{"--embedder", p.Embedder}, func(f *firm) error {
				if err := f.fill(ctx); err != nil {
					return err
				}
				p.say("Timing it")
				if timeAll(f, size, chosen); size > 0 {
					return nil
				}
				faults = append(faults, f.checkCoverage(ctx))
				return nil
			})
			if err != nil {
				return rows, err
			}
		}
	}
	if chosen := p.choose(embeddingFeatures); len(chosen) > 0 {
		p.say("Timing the default model")
		faults = append(faults, p.inFirm(ctx, root, material, 1, []string{"--embedder", "all-MiniLM-L6-v2"}, func(f *firm) error {
			for size, scale := range scales {
				f.scale = scale
				timeAll(f, size, chosen)
			}
			return nil
		}))
	}
	return rows, errors.Join(append(faults, ctx.Err())...)
}

func (p Paths) choose(all []feature) []feature {
	return slices.DeleteFunc(slices.Clone(all), func(f feature) bool {
		return p.Only != nil && !p.Only.MatchString(f.name) && !p.Only.MatchString(f.route())
	})
}

// mostTries keeps a fast machine within the limit on one person's credentials.
const mostTries = 80

// repeat leaves out the first try, unless that is too slow for a warm cache to matter. Making a try's input counts
// against the time allowed, but is not timed.
func (p Paths) repeat(ctx context.Context, f *firm, feature feature, way way, row *PathRow, size int) error {
	const slow, least = time.Second, 3
	var times []time.Duration
	for began, warm := time.Now(), false; ; warm = true {
		took, err := f.try(ctx, feature, way)
		if err != nil {
			return err
		}
		if warm || took > slow {
			times = append(times, took)
		}
		if spent := time.Since(began); len(times) == mostTries || (len(times) > 0 && spent > p.Duration && (len(times) >= least || spent > slow)) {
			row.Fastest[size], row.Median[size] = slices.Min(times).Seconds()*1000, summarise(times, 1).P50
			return nil
		}
	}
}

// checkCoverage holds the features to what the server says that it offers.
func (f *firm) checkCoverage(ctx context.Context) error {
	var document struct{ Paths map[string]Object }
	var listed struct {
		Result struct{ Tools []struct{ Name string } }
	}
	t := f.trial(ctx, partner)
	t.decode(t.request("GET /openapi.json"), &document)
	t.decode(t.request(`POST /mcp {"jsonrpc":"2.0","id":1,"method":"tools/list"}`), &listed)
	var offered []string
	for path, methods := range document.Paths {
		for method := range methods {
			offered = append(offered, strings.ToUpper(method)+" "+path)
		}
	}
	missing := uncalled(offered, features)
	for _, tool := range listed.Result.Tools {
		if !slices.ContainsFunc(features, func(f feature) bool { return strings.HasPrefix(f.tool+" ", tool.Name+" ") }) {
			missing = append(missing, "the tool "+tool.Name)
		}
	}
	if t.err == nil && len(missing) > 0 {
		return fmt.Errorf("no feature in paths_features.go times %s", strings.Join(missing, ", "))
	}
	return t.err
}

// uncalled returns those of the routes that none of the features calls.
func uncalled(routes []string, features []feature) []string {
	router, left := chi.NewRouter(), map[string]bool{}
	for _, route := range routes {
		router.Handle(route, http.NotFoundHandler())
		left[route] = true
	}
	for _, f := range features {
		for _, request := range []string{f.rest, f.chat} {
			method, address, _ := splitRequest(request)
			path, _, _ := strings.Cut(address, "?")
			delete(left, method+" "+router.Find(chi.NewRouteContext(), method, path))
		}
	}
	return slices.Sorted(maps.Keys(left))
}
