package api

func (a *API) fileRoutes() {}
