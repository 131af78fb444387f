// Package web serves the console: pages rendered on the server, which a little script keeps live.
package web

//go:generate go run github.com/a-h/templ/cmd/templ@v0.3.1118 generate -log-level warn

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/a-h/templ"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/health"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/lifecycle"
	"github.com/agent99/agent99/internal/store"
)

const (
	maxFormBytes = 64 << 10
	// policy lets a page load and call only this server, with no inline script or style.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Options are the console's parts. Demo is nil outside the demo.
type Options struct {
	Engine   *lifecycle.Engine
	Sessions *auth.Sessions
	Health   health.Reporter
	Demo     Demo
	Version  string
	Logger   *slog.Logger
}

type console struct {
	Options
	store   *store.Store
	origins *http.CrossOriginProtection
	// origin is the public address, with no slash at its end.
	origin string
}

// handler answers a request, or returns the error to answer with.
type handler func(http.ResponseWriter, *http.Request) error

// Register adds the console to mux.
func Register(mux *http.ServeMux, o Options) {
	public, _ := url.Parse(o.Engine.PublicURL) // The config has checked the address.
	c := &console{Options: o, store: o.Engine.Store, origins: http.NewCrossOriginProtection(), origin: public.Scheme + "://" + public.Host}
	_ = c.origins.AddTrustedOrigin(c.origin) // A proxy may rewrite the Host header.

	routes := map[string]handler{
		"/":                  c.notFound,
		"GET /static/{file}": serveAsset,
		"GET /sign-in":       c.showSignIn,
		"POST /sign-in":      c.signIn,
		"GET " + linkPath:    c.acceptLink,
		"POST /sign-out":     c.signOut,

		"GET /{$}":                          c.viewer(c.listIncidents),
		"GET /incidents":                    c.viewer(c.listIncidents),
		"GET /changes/stream":               c.viewer(c.streamChanges),
		"GET /incidents/{id}":               c.viewer(about(c.showIncident)),
		"GET /incidents/{id}/alerts":        c.viewer(about(c.showAlerts)),
		"GET /incidents/{id}/postmortem":    c.viewer(about(c.showPostmortem)),
		"GET /incidents/{id}/postmortem.md": c.viewer(about(c.downloadPostmortem)),
		"GET /incidents/{id}/stream":        c.viewer(about(c.streamActivity)),
		"POST /incidents/{id}/ask":          c.viewer(about(c.ask)),
		"GET /memory":                       c.viewer(c.showMemory),
		"GET /audit":                        c.viewer(c.showAudit),
		"GET /health":                       c.viewer(c.showHealth),

		"POST /incidents/{id}/approve":     c.approver(act(c.approve)),
		"POST /incidents/{id}/reject":      c.approver(act(c.reject)),
		"POST /incidents/{id}/close":       c.approver(act(c.close)),
		"POST /incidents/{id}/forget":      c.approver(act(c.forget)),
		"POST /incidents/{id}/investigate": c.approver(act(c.reinvestigate)),
		"POST /incidents/{id}/retry":       c.approver(act(c.retry)),
	}
	if o.Sessions.HasSSO() {
		routes["GET "+ssoPath], routes["GET "+auth.CallbackPath] = c.beginSSO, c.finishSSO
	}
	if o.Demo != nil {
		routes["GET /scenarios"], routes["POST /scenarios"] = c.viewer(c.showScenarios), c.approver(c.launch)
	}
	for pattern, h := range routes {
		mux.Handle(pattern, c.serve(h))
	}
}

func (c *console) serve(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		if c.origins.Check(r) != nil {
			c.fail(w, r, fmt.Errorf("%w: this request came from another site", auth.ErrForbidden))
		} else if err := r.ParseForm(); err != nil {
			c.fail(w, r, fmt.Errorf("%w: %w", incident.ErrInvalid, err))
		} else if err := h(w, r); err != nil {
			c.fail(w, r, err)
		}
	}
}

// viewer lets anyone signed in through to h, which finds them with auth.From.
func (c *console) viewer(h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		who, err := c.Sessions.Identify(r)
		if err != nil {
			return err
		}
		r = r.WithContext(auth.With(r.Context(), who))
		if err := h(w, r); err != nil {
			c.fail(w, r, err) // Here, so that the page of the error knows who is signed in.
		}
		return nil
	}
}

func (c *console) approver(h handler) handler {
	return c.viewer(func(w http.ResponseWriter, r *http.Request) error {
		if err := auth.From(r.Context()).MayDecide(); err != nil {
			return err
		}
		return h(w, r)
	})
}

// about gives h the incident that the path names.
func about(h func(http.ResponseWriter, *http.Request, incident.ID) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		id, err := incident.ParseID(r.PathValue("id"))
		if err != nil {
			return err
		}
		return h(w, r, id)
	}
}

// scripted reports whether the page's script sent r, and will show the answer itself.
func scripted(r *http.Request) bool { return r.Header.Get("Accept") == "text/plain" }

func (c *console) fail(w http.ResponseWriter, r *http.Request, err error) {
	status, message := api.Status(err), sentence(err.Error())
	if status == http.StatusServiceUnavailable {
		if r.Context().Err() != nil {
			return
		}
		c.Logger.ErrorContext(r.Context(), "a console request failed", "path", r.URL.Path, "error", err)
		if auth.From(r.Context()).Role == "" {
			message = "Agent 99 could not answer. Its log says why."
		}
	}
	switch {
	case scripted(r):
		http.Error(w, message, status)
	case errors.Is(err, auth.ErrUnknown):
		next := "/"
		if r.Method == http.MethodGet {
			next = r.URL.RequestURI()
		}
		c.offerSignIn(w, r, status, next, "")
	default:
		c.showFailure(w, r, status, message)
	}
}

var failureTitles = map[int]string{http.StatusNotFound: "Not found", http.StatusForbidden: "Refused"}

func (c *console) showFailure(w http.ResponseWriter, r *http.Request, status int, message string) {
	f := c.frame(r, cmp.Or(failureTitles[status], "That did not work"), "")
	f.Still = true
	c.render(w, r, status, failurePage(f, message))
}

// notFound asks for no sign-in, which would send someone with a wrong address looking for a wrong token.
func (c *console) notFound(w http.ResponseWriter, r *http.Request) error {
	who, _ := c.Sessions.Identify(r) // A stranger gets the page with no name on it.
	c.showFailure(w, r.WithContext(auth.With(r.Context(), who)), http.StatusNotFound, "Nothing answers at this address.")
	return nil
}

// frame is what every page shows around its content.
type frame struct {
	Name, Section string
	Who           auth.Identity
	// Now and Speed are the engine's clock, which in the demo runs fast.
	Now   time.Time
	Speed float64
	// Waiting counts the incidents that need a person.
	Waiting int
	// Stream is the address of the events that make the page refresh itself.
	Stream string
	// Still is set on a page that must not be fetched again, such as the answer to a form.
	Still   bool
	Demo    bool
	Version string
}

func (f frame) mayDecide() bool { return f.Who.MayDecide() == nil }

func (c *console) frame(r *http.Request, title, section string) frame {
	clock := c.Engine.Clock
	f := frame{Name: title, Section: section, Who: auth.From(r.Context()), Now: clock.Now(), Demo: c.Demo != nil, Version: c.Version}
	f.Speed = float64(time.Hour) / float64(cmp.Or(clock.Until(f.Now.Add(time.Hour)), time.Hour))
	if f.Who.Role != "" {
		// A page is worth showing without its badge, and its own queries report a database that is down.
		f.Waiting, _ = c.store.Waiting(r.Context())
	}
	return f
}

// render sends a whole page or none of it.
func (c *console) render(w http.ResponseWriter, r *http.Request, status int, page templ.Component) {
	var body bytes.Buffer
	if err := page.Render(r.Context(), &body); err != nil {
		http.Error(w, "The page could not be drawn: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // The client has gone if this fails.
}

func (c *console) show(w http.ResponseWriter, r *http.Request, page templ.Component) error {
	c.render(w, r, http.StatusOK, page)
	return nil
}

func redirect(w http.ResponseWriter, r *http.Request, to string) error {
	http.Redirect(w, r, to, http.StatusSeeOther)
	return nil
}
