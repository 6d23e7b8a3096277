package api

func (a *API) adminRoutes() {}
