// Package ingest loads files, folders and JSON Lines into a running Ringfence.
//
// Every document has an external id that depends only on where it came from, so a run can be repeated or
// interrupted at any point. Each one is stored, found unchanged, or listed as a failure. Where its label is
// in doubt it fails: it is never stored under a wider one.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ringfence/ringfence/internal/client"
	"github.com/ringfence/ringfence/internal/terminal"
	"github.com/ringfence/ringfence/labels"
)

// inFlight is enough requests for the server to analyse some while it commits others.
const inFlight = 4

// Options says what to load, and under what label.
type Options struct {
	Paths []string
	// Label applies to every document. Fields left out take the server's defaults.
	Label labels.Label
	// CompartmentFromFolder makes each folder directly under a path the compartment of all that it holds.
	CompartmentFromFolder bool
	// Source stands for the one path in external ids, so that they survive a move.
	Source string
	// IgnoreFields are the fields of JSON Lines that may be dropped.
	IgnoreFields []string
	// NoWait returns once the documents are stored, without waiting for their vectors.
	NoWait bool
	// Pause is the wait before the first retry, and between looks at the index. Half a second by default.
	Pause time.Duration
	// Out gets the summary and the failures. Progress gets warnings and, if it is a terminal, the bars.
	Out, Progress io.Writer
}

// Check refuses options that contradict each other.
func (o Options) Check() error {
	switch field, err := o.Label.Check(); {
	case err != nil:
		return fmt.Errorf("the %s %w", field, err)
	case o.CompartmentFromFolder && o.Label.Compartment != "":
		return errors.New("give --compartment or --compartment-from-folder, not both")
	case o.Source != "" && len(o.Paths) != 1:
		return errors.New("--source names one file or folder")
	case o.Source != "" && (labels.CheckID(o.Source) != nil || sourceEscaper.Replace(o.Source) != o.Source):
		return fmt.Errorf("--source must be at most %d printable bytes, without /, # or %%", labels.MaxID)
	}
	return nil
}

// A load is one run.
type load struct {
	Options
	server client.Client
	person string
	// feed has what the server held, when the run began, under the files' ids. If whole, it has all this person's documents.
	feed  feed
	whole bool
	// claimed is where each external id was first met in this run.
	claimed  map[string]place
	requests *errgroup.Group
	tally    *tally
}

// Run loads the documents as the client's person. It returns an error unless all of them are now stored.
func Run(ctx context.Context, server client.Client, o Options) error {
	if err := o.Check(); err != nil {
		return err
	}
	o.Pause = cmp.Or(o.Pause, time.Second/2)
	l := &load{Options: o, server: server, claimed: map[string]place{}, tally: newTally(o.Progress)}
	files, err := l.gather(ctx)
	if err != nil {
		return err
	}
	if err := l.begin(ctx, files); err != nil {
		return err
	}
	err = l.store(ctx, files)
	l.tally.summarise(l.Out)
	if err == nil && l.tally.stored+l.tally.unchanged > 0 {
		l.awaitVectors(ctx)
	}
	l.tally.listFailures(l.Out)
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("interrupted; run the same command to carry on")
	case err != nil:
		return fmt.Errorf("stopped early; run the same command to carry on: %w", err)
	case len(l.tally.failures) > 0:
		return errors.New(terminal.Count(len(l.tally.failures), "failure"))
	case l.tally.stored+l.tally.unchanged == 0:
		return errors.New("found nothing to load")
	}
	return nil
}

// begin finds out who is loading, and which of the files the server has.
func (l *load) begin(ctx context.Context, files []file) error {
	var me struct {
		ID string `json:"id"`
	}
	// A server that is busy gets more tries. One that was never reached is more likely a wrong address.
	err := l.server.Do(ctx, http.MethodGet, "/v1/me", nil, &me)
	if _, answered := errors.AsType[*client.Problem](err); answered && client.Transient(err) {
		err = l.get(ctx, "/v1/me", &me)
	}
	if err != nil {
		return err
	}
	l.person, l.feed = me.ID, feed{}
	if l.whole, err = l.readFeed(ctx, l.feed, ""); err != nil {
		return err
	}
	var ids []string
	for _, f := range files {
		if !f.holdsLines() {
			ids = append(ids, f.externalID)
		}
	}
	l.feed, err = l.lookUp(ctx, ids)
	return err
}

func (l *load) get(ctx context.Context, path string, into any) error {
	return l.server.Persist(ctx, l.Pause, http.MethodGet, path, nil, into)
}

// store reads the files in order, and keeps a few requests in flight.
func (l *load) store(ctx context.Context, files []file) error {
	var size int64
	for _, f := range files {
		size += f.size
	}
	l.tally.bar = newBar(l.Progress, "Storing", size, true)
	defer l.tally.bar.clear()
	var running context.Context
	l.requests, running = errgroup.WithContext(ctx)
	l.requests.SetLimit(inFlight)
	for _, f := range files {
		switch {
		case running.Err() != nil:
		case f.holdsLines():
			l.sendLines(running, f)
		default:
			l.requests.Go(func() error { return l.sendFile(running, f) })
		}
	}
	return cmp.Or(l.requests.Wait(), ctx.Err())
}

// failed records a request's failure against its documents, or returns an error if no other request could
// succeed either.
func (l *load) failed(ctx context.Context, err error, at ...place) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Status == http.StatusUnauthorized {
		return err
	}
	if client.Transient(err) && l.server.Do(ctx, http.MethodGet, "/v1/me", nil, nil) != nil {
		return err
	}
	for _, p := range at {
		l.tally.fail(p, err)
	}
	return nil
}

// added is the server's reply for one document.
type added struct {
	Label     labels.Label    `json:"label"`
	Unchanged bool            `json:"unchanged"`
	Warnings  []warning       `json:"warnings"`
	Error     *client.Problem `json:"error"`
}

// settle counts a reply, and speaks up if the label is not what the loader would expect.
func (l *load) settle(at place, earlier feed, externalID string, asked labels.Label, reply added) {
	if reply.Error != nil {
		l.tally.fail(at, reply.Error)
		return
	}
	for _, warning := range reply.Warnings {
		l.tally.warn(at, warning.String())
	}
	before, known := earlier[externalID]
	relabelled := known && !same(before.Label, reply.Label)
	switch {
	case relabelled && !reply.Label.Narrows(before.Label):
		l.tally.warn(at, fmt.Sprintf("was %s; is now %s", terminal.Label(before.Label), terminal.Label(reply.Label)))
	case !relabelled && !l.satisfies(reply.Label, asked):
		l.tally.warn(at, "keeps the label that it was given after loading: "+terminal.Label(reply.Label))
	}
	l.tally.count(reply.Unchanged, relabelled, same(reply.Label, labels.Label{Classification: reply.Label.Classification}.WithDefaults(labels.Asker{Person: l.person})))
}

// satisfies reports whether a document's label is the one asked for. Asking for nothing leaves any label alone.
func (l *load) satisfies(label, asked labels.Label) bool {
	return isBlank(asked) || same(label, asked.WithDefaults(labels.Asker{Person: l.person}))
}

func isBlank(l labels.Label) bool {
	return l.Classification == 0 && l.Compartment == "" && l.Owners == nil
}

func same(a, b labels.Label) bool { return a.Narrows(b) && b.Narrows(a) }
