package api

func (a *API) wallListRoutes() {}
