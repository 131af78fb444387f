package app

import (
	"net/http"

	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/health"
	"github.com/agent99/agent99/internal/web"
)

func (a *App) mountConsole(mux *http.ServeMux, tokens *auth.Authenticator, reporter health.Reporter) {
	o := a.options
	sessions := auth.NewSessions(auth.SessionOptions{
		Config: o.Config.Auth, Tokens: tokens, Store: a.Store, PublicURL: o.Config.PublicURL, Invitation: o.Invitation,
	})
	web.Register(mux, web.Options{Engine: a.Engine, Sessions: sessions, Health: reporter, Demo: o.Demo, Version: Version(), Logger: o.Logger})
}

// SignInLink is the address at which Options.Invitation signs a browser in.
func (a *App) SignInLink() string {
	return web.SignInLink(a.options.Config.PublicURL, a.options.Invitation)
}
