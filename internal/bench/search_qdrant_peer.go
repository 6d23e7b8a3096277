package bench

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ringfence/ringfence/internal/bench/corpus"
	"github.com/ringfence/ringfence/internal/bench/peer"
)

// qdrantRun is the Qdrant peer, serving one kind of reader.
type qdrantRun struct {
	*Search
	collection peer.Collection
	url        string // of its Postgres
	reader     corpus.Reader
	views      []peer.View // for each person, ready made
}

func (s *Search) openQdrantPeer(ctx context.Context) (contender, error) {
	r := qdrantRun{Search: s}
	var err error
	if r.url, err = s.startPostgres(ctx, qdrantPeer, func(url string) error { return peer.LoadBesideQdrant(ctx, url, s.firm, s.Progress) }); err != nil {
		return nil, err
	}
	q, _, err := s.startQdrant(ctx, filepath.Join(s.firm.Cache(), qdrantPeer))
	if err != nil {
		return nil, err
	}
	r.collection, err = q.Load(ctx, s.firm, s.Graph, s.Progress)
	return r.entrants, err
}

func (r qdrantRun) entrants(ctx context.Context, reader corpus.Reader) (map[string][]entrant, error) {
	session, err := r.collection.Open(ctx, r.url)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	r.reader, r.views = reader, make([]peer.View, len(reader.People))
	for i, person := range reader.People {
		if r.views[i], err = session.View(ctx, person.ID); err != nil {
			return nil, err
		}
	}
	var near peer.QdrantPlan
	if r.needs(vector) {
		if near, err = r.tune(ctx); err != nil {
			return nil, err
		}
	}
	words := peer.QdrantPlan{Words: true}
	if r.needs(keyword) {
		if words, err = r.fastest(ctx, words); err != nil {
			return nil, err
		}
	}
	plans := map[string]peer.QdrantPlan{vector: near, keyword: words, hybrid: near.With(words)}
	recalls := map[string]float64{}
	for ranking, truth := range r.truths {
		found, err := r.answers(ctx, reader, unhurried, func(person, query int) ([]string, error) {
			return r.search(ctx, session, plans[ranking], person, query)
		})
		if err != nil {
			return nil, err
		}
		recalls[ranking] = corpus.Recall(truth[reader.Name], found)
	}
	// Its keyword search is exact by its own weights.
	recalls[hybrid] = recalls[vector]
	entrants := map[string][]entrant{}
	for mode, plan := range plans {
		for _, e := range []entrant{{side: qdrantPeer, connect: r.connect(ctx, plan)}, {side: bareQdrant, connect: r.bare(ctx, plan)}} {
			if e.system, e.recall = e.side+" "+plan.String(), recalls[mode]; r.wants(e.side) {
				entrants[mode] = append(entrants[mode], e)
			}
		}
	}
	return entrants, nil
}

// tune returns the fastest way to reach the target recall. The effort that each way needs is kept between
// runs. Their speeds are not, since those depend on the machine.
func (r qdrantRun) tune(ctx context.Context) (best peer.QdrantPlan, err error) {
	r.say("Tuning the Qdrant peer for %s.", r.reader.Name)
	kept := filepath.Join(r.firm.Cache(), qdrantPeer, r.collection.Name+"-"+r.reader.Name+".json")
	plans, err := corpus.Cached(kept, func() (plans []peer.QdrantPlan, err error) {
		for _, ladder := range peer.QdrantLadders(r.reader.Share, r.Passages) {
			for _, plan := range ladder {
				forms := plan.Forms(r.reader.Share)
				reached, err := r.reaches(ctx, forms[len(forms)-1])
				if err != nil {
					return nil, err
				}
				if reached {
					plans = append(plans, plan)
					break
				}
			}
		}
		if len(plans) == 0 {
			return nil, fmt.Errorf("no search of the collection %s reaches recall %v", r.collection.Name, recallTarget)
		}
		return plans, nil
	})
	if err != nil {
		return best, err
	}
	return r.fastest(ctx, plans...)
}

// fastest gives each form of the plans two short trials, so that one unlucky trial does not decide.
func (r qdrantRun) fastest(ctx context.Context, plans ...peer.QdrantPlan) (best peer.QdrantPlan, err error) {
	var most float64
	for _, plan := range slices.Repeat(plans, 2) {
		for _, form := range plan.Forms(r.reader.Share) {
			qps, err := r.trial(ctx, form.String(), r.bare(ctx, form))
			if err != nil {
				return best, err
			}
			if qps > most {
				best, most = form, qps
			}
		}
	}
	return best, nil
}

// reaches says whether a plan has the target recall. It stops once the plan has missed too much to recover.
func (r qdrantRun) reaches(ctx context.Context, plan peer.QdrantPlan) (bool, error) {
	truth := r.truths[vector][r.reader.Name]
	found := append([][]int{}, truth...)
	for n := range found {
		var err error
		if found[n], err = r.query(ctx, plan, n); err != nil || corpus.Recall(truth, found) < recallTarget {
			return false, err
		}
	}
	return true, nil
}

func (r qdrantRun) query(ctx context.Context, plan peer.QdrantPlan, n int) ([]int, error) {
	person, query := r.firm.Ask(n)
	words, near := r.firm.Query(query)
	return r.collection.Query(ctx, plan, r.views[person], words, near)
}

func (r qdrantRun) search(ctx context.Context, session *peer.QdrantSession, plan peer.QdrantPlan, person, query int) ([]string, error) {
	words, near := r.firm.Query(query)
	return session.Search(ctx, plan, r.reader.People[person].ID, words, near)
}

func (r qdrantRun) bare(ctx context.Context, plan peer.QdrantPlan) func() (Caller, error) {
	return func() (Caller, error) {
		return Caller{Close: func() error { return nil }, Call: func(n int) error {
			_, err := r.query(ctx, plan, n)
			return err
		}}, nil
	}
}

func (r qdrantRun) connect(ctx context.Context, plan peer.QdrantPlan) func() (Caller, error) {
	// This spares the drivers from watching a context, as the other sides are spared.
	endless := context.WithoutCancel(ctx)
	return func() (Caller, error) {
		session, err := r.collection.Open(ctx, r.url)
		if err != nil {
			return Caller{}, err
		}
		return Caller{Close: session.Close, Call: func(n int) error {
			person, query := r.firm.Ask(n)
			_, err := r.search(endless, session, plan, person, query)
			return err
		}}, nil
	}
}
