package api

import (
	"context"
	"net/http"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval"
)

// BatchResults has one entry for each item of a batch, in order.
type BatchResults struct {
	Items []BatchResult `json:"items"`
}

// BatchResult is an item that was stored, or the error that kept it out.
type BatchResult struct {
	*retrieval.Added
	Error *Problem `json:"error,omitzero"`
}

func (a *API) itemRoutes() {
	type relabelling struct {
		byID
		because
	}
	type withdrawal struct {
		byID
		retrieval.Withdrawal
	}
	large := a.withRoom(3, largeMaxBody)
	handle(large, route{pattern: "POST /v1/items", id: "add_item", summary: "Add a document or a note", status: http.StatusCreated, maxBody: largeMaxBody},
		func(ctx context.Context, c caller, _ none, item retrieval.NewItem) (retrieval.Added, error) {
			return a.Library.AddItem(ctx, c, item)
		})
	handle(large, route{pattern: "POST /v1/items/batch", id: "add_items", summary: "Add up to 1,000 items, with a result for each", maxBody: largeMaxBody},
		func(ctx context.Context, c caller, _ none, batch retrieval.Batch) (results BatchResults, err error) {
			outcomes, err := a.Library.AddItems(ctx, c, batch)
			for _, o := range outcomes {
				result := BatchResult{Added: o.Added}
				if o.Refusal != nil {
					result.Error = problemOf(o.Refusal)
				}
				results.Items = append(results.Items, result)
			}
			return results, err
		})
	handle(a, route{pattern: "GET /v1/items", id: "list_items", summary: "List documents and notes, newest first"},
		func(ctx context.Context, c caller, f retrieval.ItemFilter, _ none) (database.Page[retrieval.Item], error) {
			return a.Library.Items(ctx, c, f)
		})
	handle(a, route{pattern: "GET /v1/items/{id}", id: "get_item", summary: "Read an item"},
		func(ctx context.Context, c caller, p byID, _ none) (retrieval.Item, error) {
			return a.Library.Item(ctx, c, p.ID)
		})
	handle(a, route{pattern: "PUT /v1/items/{id}/label", id: "relabel_item", summary: "Give a document a whole new label"},
		func(ctx context.Context, c caller, p relabelling, label labels.Label) (retrieval.Relabelled, error) {
			return a.Library.Relabel(ctx, c, p.ID, label, p.Reason)
		})
	handle(a, route{pattern: "GET /v1/items/{id}/label", id: "get_label", summary: "Read the label of an item that you can read, load or administer"},
		func(ctx context.Context, c caller, p byID, _ none) (labels.Label, error) {
			return a.Library.Label(ctx, c, p.ID)
		})
	handle(a, route{pattern: "DELETE /v1/items/{id}", id: "withdraw_item", summary: "Withdraw an item and all that derives from it"},
		func(ctx context.Context, c caller, p withdrawal, _ none) (none, error) {
			return none{}, a.Library.Withdraw(ctx, c, p.ID, p.Withdrawal)
		})
	handle(a, route{pattern: "POST /v1/items/{id}/restore", id: "restore_item", summary: "Undo a withdrawal"},
		func(ctx context.Context, c caller, p byID, _ none) (retrieval.Relabelled, error) {
			return a.Library.Restore(ctx, c, p.ID)
		})
	handle(a, route{pattern: "GET /v1/index", id: "index_state", summary: "Count the passages that await vectors"},
		func(ctx context.Context, c caller, _, _ none) (retrieval.IndexState, error) {
			return a.Library.IndexState(ctx, c)
		})
}
