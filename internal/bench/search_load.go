package bench

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/ringfence/ringfence/internal/bench/corpus"
)

const loader = "loader"

func matterID(m int) string { return fmt.Sprintf("matter-%d", m) }

// vectorSource is an OpenAI-compatible embedder that knows the vectors of the
// passages being stored, so that Ringfence gets the same ones as the peer.
type vectorSource struct {
	firm     *corpus.Firm
	inFlight sync.Map // a passage's text, to its number
}

func (v *vectorSource) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct{ Input []string }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	data := make([]Object, len(request.Input))
	for i, text := range request.Input {
		passage, known := v.inFlight.Load(text)
		if !known && text == "ringfence" { // how the server learns the width
			passage = 0
		} else if !known {
			http.Error(w, "not a passage of the corpus", http.StatusBadRequest)
			return
		}
		raw, _ := binary.Append(nil, binary.LittleEndian, v.firm.Vector(passage.(int)))
		data[i] = Object{"index": i, "embedding": raw}
	}
	_, _ = w.Write(Encode(Object{"data": data}))
}

// store adds the passages from first up to end, each as a document of its own.
func (v *vectorSource) store(ctx context.Context, as Client, first, end int) error {
	var items []Object
	for i := first; i < end; i++ {
		text := v.firm.Text(i)
		v.inFlight.Store(text, i)
		defer v.inFlight.Delete(text)
		items = append(items, Object{"text": text, "label": Object{"compartment": matterID(v.firm.Matter(i))}})
	}
	_, err := as.AddItems(ctx, items)
	return err
}

// openMatters makes the compartments from 0 to n-1.
func openMatters(ctx context.Context, admin Client, n int) error {
	return Each(ctx, n, 4, func(ctx context.Context, m int) error {
		return admin.Do(ctx, http.MethodPut, "/v1/compartments/"+matterID(m), Object{"name": matterID(m), "sensitivity": 1}, nil)
	})
}

func clearFor(ctx context.Context, admin Client, person string, matters ...int) error {
	return Each(ctx, len(matters), 4, func(ctx context.Context, i int) error {
		return admin.Do(ctx, http.MethodPut, "/v1/compartments/"+matterID(matters[i])+"/clearances/"+person, Object{}, nil)
	})
}

// loadFirm puts the whole firm into an empty server, through the API.
func (s *Search) loadFirm(ctx context.Context, server *Server, source *vectorSource) error {
	admin, err := server.CreateTenant(ctx)
	if err != nil {
		return err
	}
	if err := s.importWalls(ctx, admin); err != nil {
		return err
	}
	as, err := server.Enrol(ctx, admin, loader, loader)
	if err != nil {
		return err
	}
	bar := corpus.Bar(s.Progress, "Loading Ringfence", s.Passages)
	return s.inBatches(ctx, func(ctx context.Context, first, end int) error {
		if err := source.store(ctx, as, first, end); err != nil {
			return err
		}
		return bar.Add(end - first)
	})
}

// importWalls sends the matters as one wall list, and each kind of reader as another.
func (s *Search) importWalls(ctx context.Context, admin Client) error {
	const headings = "list,matter,person,classification\n"
	lists := []*bytes.Buffer{bytes.NewBufferString(headings)}
	for m := range corpus.Matters {
		fmt.Fprintf(lists[0], "matter,%s,,\n", matterID(m))
	}
	for _, reader := range s.firm.Readers {
		list := bytes.NewBufferString(headings)
		for _, p := range reader.People {
			fmt.Fprintf(list, "person,,%s,privileged\n", p.ID)
			for _, m := range p.Matters {
				fmt.Fprintf(list, "clearance,%s,%s,\n", matterID(m), p.ID)
			}
		}
		lists = append(lists, list)
	}
	for _, list := range lists {
		if err := admin.api().Do(ctx, http.MethodPost, "/v1/walls/import?apply=true&name=walls.csv", list.Bytes(), nil); err != nil {
			return err
		}
	}
	return nil
}
