package bench

import (
	"context"
	"slices"
	"time"

	"github.com/ringfence/ringfence/internal/bench/corpus"
	"github.com/ringfence/ringfence/internal/bench/peer"
)

const recallTarget = 0.99

// peerRun is the peer, serving one kind of reader.
type peerRun struct {
	*Search
	url     string
	queries []peer.Query
	reader  corpus.Reader
}

// entry is a plan with its recall and, once it has had a trial, its rate.
type entry struct {
	plan        peer.Plan
	recall, qps float64
}

func (s *Search) openPeer(ctx context.Context) (contender, error) {
	url, err := s.startPostgres(ctx, theirs, func(url string) error {
		return peer.Load(ctx, url, s.firm, s.Graph, s.needs(vector), s.needs(keyword), s.Progress)
	})
	if err != nil {
		return nil, err
	}
	var queries []peer.Query
	for q := range s.firm.Queries() {
		queries = append(queries, peer.NewQuery(s.firm.Query(q)))
	}
	return func(ctx context.Context, reader corpus.Reader) (map[string][]entrant, error) {
		r := peerRun{s, url, queries, reader}
		entries, err := r.tune(ctx, s.truths[vector][reader.Name])
		entrants := map[string][]entrant{}
		for mode := range entries {
			for i, e := range entries[mode] {
				entrants[mode] = append(entrants[mode], entrant{theirs, e.plan.Name, e.recall, i > 0, r.connect(ctx, e.plan)})
			}
		}
		return entrants, err
	}, nil
}

// tune returns the plans to report for each mode, the one to beat first.
func (r *peerRun) tune(ctx context.Context, truth [][]int) (map[string][]entry, error) {
	r.say("Tuning the peer for %s.", r.reader.Name)
	entries := map[string][]entry{}
	if r.needs(vector) {
		near, err := r.tuneVector(ctx, truth)
		if err != nil {
			return nil, err
		}
		entries[vector] = []entry{near}
	}
	if r.needs(keyword) {
		// Full-text search ranks every match, so it is its own exact answer.
		anyTerm, err := r.fastest(ctx, peer.AnyTerm(), 1)
		if err != nil {
			return nil, err
		}
		entries[keyword] = []entry{anyTerm}
	}
	if slices.Contains(r.Modes, keyword) {
		allTerms, err := r.tuneAllTerms(ctx, entries[keyword][0].plan)
		if err != nil {
			return nil, err
		}
		entries[keyword] = append(entries[keyword], allTerms)
	}
	if slices.Contains(r.Modes, hybrid) {
		near := entries[vector][0]
		entries[hybrid] = []entry{{plan: peer.Hybrid(near.plan, entries[keyword][0].plan), recall: near.recall}}
	}
	return entries, nil
}

// tuneVector raises HNSW's effort until it reaches the target recall or is
// slower than exact search, and returns the faster of the two.
func (r *peerRun) tuneVector(ctx context.Context, truth [][]int) (entry, error) {
	exact, err := r.fastest(ctx, []peer.Plan{peer.Exact()}, 0)
	if err != nil {
		return entry{}, err
	}
	for _, rung := range peer.HNSW(r.Graph, r.reader.Share) {
		found, err := r.results(ctx, rung[0], unhurried)
		if err != nil {
			return entry{}, err
		}
		graph := entry{recall: corpus.Recall(truth, found)}
		r.say("  %s: recall %.3f", rung[0].Name, graph.recall)
		if graph, err = r.fastest(ctx, rung, graph.recall); err != nil {
			return entry{}, err
		}
		if graph.recall >= recallTarget && graph.qps > exact.qps {
			return graph, nil
		}
		// The margin keeps one unlucky trial from ending the climb.
		if graph.recall >= recallTarget || graph.qps < exact.qps/1.5 {
			break
		}
	}
	// Only the rounding to 16 bits costs exact search any recall.
	found, err := r.results(ctx, exact.plan, 2*r.Duration)
	exact.recall = corpus.Recall(truth, found)
	return exact, err
}

// tuneAllTerms takes its recall against the search for any term.
func (r *peerRun) tuneAllTerms(ctx context.Context, anyTerm peer.Plan) (entry, error) {
	all, err := r.fastest(ctx, peer.AllTerms(), 0)
	if err != nil {
		return entry{}, err
	}
	truth, err := r.results(ctx, anyTerm, r.Duration)
	if err != nil {
		return entry{}, err
	}
	found, err := r.results(ctx, all.plan, r.Duration)
	all.recall = corpus.Recall(truth, found)
	return all, err
}

// fastest gives a short trial to each of some plans that have the same recall.
func (r *peerRun) fastest(ctx context.Context, plans []peer.Plan, recall float64) (best entry, err error) {
	for _, plan := range plans {
		qps, err := r.trial(ctx, plan.Name, r.connect(ctx, plan))
		if err != nil {
			return entry{}, err
		}
		if qps > best.qps {
			best = entry{plan, recall, qps}
		}
	}
	return best, nil
}

func (r *peerRun) results(ctx context.Context, plan peer.Plan, patience time.Duration) ([][]int, error) {
	session, err := plan.Open(ctx, r.url)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return r.answers(ctx, r.reader, patience, func(person, query int) ([]string, error) {
		return session.Search(r.reader.People[person].ID, r.queries[query], true)
	})
}

func (r *peerRun) connect(ctx context.Context, plan peer.Plan) func() (Caller, error) {
	return func() (Caller, error) {
		session, err := plan.Open(ctx, r.url)
		if err != nil {
			return Caller{}, err
		}
		return Caller{Close: session.Close, Call: func(n int) error {
			person, query := r.firm.Ask(n)
			_, err := session.Search(r.reader.People[person].ID, r.queries[query], false)
			return err
		}}, nil
	}
}
