package api

func (a *API) reviewRoutes() {}
