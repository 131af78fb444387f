package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/health"
	"github.com/agent99/agent99/internal/mcpserver"
	"github.com/agent99/agent99/internal/web"
)

// drainTime is how long requests in flight get to finish at shutdown.
const drainTime = 5 * time.Second

func (a *App) routes() http.Handler {
	o, cfg := a.options, a.options.Config
	authenticator := auth.New(cfg.Auth, cfg.APIToken, cfg.WebhookToken)
	reporter := health.Reporter{Engine: a.Engine, Checks: a.statusChecks()}
	mux := http.NewServeMux()
	api.Register(mux, api.Options{Engine: a.Engine, Auth: authenticator, Alerts: cfg.Alerts, Health: reporter, Version: Version(), Logger: o.Logger})
	mux.Handle("/mcp", api.Guard(authenticator, mcpserver.New(mcpserver.Options{
		Incidents: a.Store, Diagnoser: a.Engine, Memory: a.Engine.Memory, Kit: a.Agent.Kit(), Clock: o.Clock, Version: Version(),
	})))
	a.mountConsole(mux, authenticator, reporter)
	if o.Metrics != nil {
		mux.Handle("GET /metrics", api.Guard(authenticator, o.Metrics))
	}
	return mux
}

// Serve answers requests on l until ctx ends, and then lets those in flight finish.
func (a *App) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{Handler: a.Handler(), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
	server.BaseContext = func(net.Listener) context.Context { return web.BaseContext(ctx) }
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if err := server.Shutdown(drain); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

// Listen starts an app on the address in its config. The port is taken first, so that a process
// that cannot serve never touches an incident.
func Listen(ctx context.Context, o Options) (*App, net.Listener, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Config.Listen)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; set AGENT99_LISTEN to a free address of this machine (port 9100 is also node_exporter's)", err)
	}
	o.Config.Listen = l.Addr().String()
	a, err := Start(ctx, o)
	if err != nil {
		return nil, nil, errors.Join(err, l.Close())
	}
	return a, l, nil
}
