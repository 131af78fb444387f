// Package api serves the webhooks and the HTTP API.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"path"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/semaphore"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/health"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/lifecycle"
	"github.com/agent99/agent99/internal/store"
)

// Options are the API's parts.
type Options struct {
	Engine  *lifecycle.Engine
	Auth    *auth.Authenticator
	Alerts  alert.Config
	Health  health.Reporter
	Version string
	Logger  *slog.Logger
}

type server struct {
	Options
	store      *store.Store
	api        huma.API
	rejections rejections
	// parsing bounds the webhook bodies that are in memory at once.
	parsing *semaphore.Weighted
}

// Register adds the webhooks, the API and the health checks to mux.
func Register(mux *http.ServeMux, o Options) {
	s := &server{Options: o, store: o.Engine.Store, parsing: semaphore.NewWeighted(4 * alert.MaxBodyBytes)}
	routes := http.NewServeMux()
	s.api = humago.New(routes, describe(o.Version))
	s.incidentRoutes()
	s.decisionRoutes()
	s.followUpRoutes()
	s.operationRoutes()
	s.changeRoute()
	routes.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		problem(w, http.StatusNotFound, "there is no route "+r.Method+" "+r.URL.Path+"; /api/v1/openapi.json lists them")
	})
	mux.Handle("/api/", Guard(o.Auth, routes))
	mux.Handle("/changes", s.forSenders("changes", routes))
	s.webhookRoutes(mux)

	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
		defer cancel()
		if s.store.Ping(ctx) != nil {
			problem(w, http.StatusServiceUnavailable, "the database does not answer")
			return
		}
		_, _ = w.Write([]byte("ok\n"))
	})
}

func describe(version string) huma.Config {
	cfg := huma.DefaultConfig("Agent 99", version)
	// The docs page would load a script from another host, and the hook adds a $schema field to every body.
	cfg.OpenAPIPath, cfg.DocsPath, cfg.SchemasPath, cfg.CreateHooks = "/api/v1/openapi", "", "", nil
	cfg.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if pkg := path.Base(t.PkgPath()); t.Name() != "" && pkg != "api" && !strings.EqualFold(pkg, t.Name()) {
			return strings.ToUpper(pkg[:1]) + pkg[1:] + t.Name()
		}
		return huma.DefaultSchemaNamer(t, hint)
	})
	cfg.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	cfg.Security = []map[string][]string{{"token": {}}}
	cfg.Transformers = append(cfg.Transformers, nameContentType)
	return cfg
}

// nameContentType says how to fix a 415, which curl -d gets by calling its body a form.
func nameContentType(_ huma.Context, _ string, body any) (any, error) {
	if e, ok := body.(*huma.ErrorModel); ok && e.Status == http.StatusUnsupportedMediaType {
		e.Detail = "send the body as JSON, with the header Content-Type: application/json"
	}
	return body, nil
}

// Guard lets only authenticated requests through to next, which finds the identity with auth.From.
func Guard(a *auth.Authenticator, next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, err := a.Identify(r)
		if err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			problem(w, Status(err), err.Error())
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r.WithContext(auth.With(r.Context(), who)))
	}))
}

// Status is the HTTP status for an error of the lifecycle. Any that it does not know came from the
// database, and is worth trying again.
func Status(err error) int {
	switch {
	case errors.Is(err, auth.ErrUnknown):
		return http.StatusUnauthorized
	case errors.Is(err, auth.ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, auth.ErrThrottled):
		return http.StatusTooManyRequests
	case errors.Is(err, incident.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, incident.ErrDecided), errors.Is(err, incident.ErrStale), errors.Is(err, incident.ErrConflict):
		return http.StatusConflict
	case errors.Is(err, incident.ErrInvalid):
		return http.StatusUnprocessableEntity
	default:
		return http.StatusServiceUnavailable
	}
}

// problem answers in the same format as the routes that huma serves.
func problem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(huma.NewError(status, detail)) // The client has gone if this fails.
}

type reply[T any] struct{ Body T }

// route registers an operation that answers with JSON.
func route[In, Out any](s *server, pattern, id, summary string, handle func(context.Context, *In) (Out, error)) {
	huma.Register(s.api, operation(pattern, id, summary), func(ctx context.Context, in *In) (*reply[Out], error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, s.failure(ctx, err)
		}
		return &reply[Out]{out}, nil
	})
}

func operation(pattern, id, summary string) huma.Operation {
	method, path, _ := strings.Cut(pattern, " ")
	return huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary, MaxBodyBytes: 64 << 10}
}

func (s *server) failure(ctx context.Context, err error) error {
	status := Status(err)
	if status == http.StatusServiceUnavailable && ctx.Err() == nil {
		s.Logger.ErrorContext(ctx, "a request failed", "error", err)
	}
	return huma.NewError(status, err.Error())
}

// IncidentPath is the part of a request that names an incident.
type IncidentPath struct {
	ID string `path:"id" example:"INC-0007"`
	id incident.ID
}

// Resolve is called by huma, and makes a malformed id a 404 like any other that names nothing.
func (p *IncidentPath) Resolve(huma.Context) []error {
	var err error
	if p.id, err = incident.ParseID(p.ID); err != nil {
		return []error{huma.Error404NotFound(err.Error())}
	}
	return nil
}
