package web

import "github.com/go-chi/chi/v5"

// Routes lets a test walk every page.
func (p *Pages) Routes() chi.Routes { return p.router }
