package web

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/auth"
)

const linkPath, ssoPath = "/sign-in/link", "/sign-in/sso"

// SignInLink is the address at which an invitation signs a browser in.
func SignInLink(publicURL string, i auth.Invitation) string {
	return publicURL + linkPath + "?code=" + string(i.Code)
}

// local returns next if it is a path on this server, so that no link can bounce someone elsewhere.
func local(next string) string {
	u, err := url.Parse(next)
	if err != nil || !strings.HasPrefix(next, "/") || strings.Contains(u.Path, `\`) || strings.HasPrefix(next, "//") || strings.HasPrefix(next, "/sign-") {
		return "/"
	}
	return u.RequestURI()
}

func (c *console) offerSignIn(w http.ResponseWriter, r *http.Request, status int, next, problem string) {
	next, sso := local(next), ""
	if c.Sessions.HasSSO() {
		// The provider returns to the public address, so the attempt's cookie must be set there.
		sso = c.origin + ssoPath + "?next=" + url.QueryEscape(next)
	}
	c.render(w, r, status, signInPage(sso, next, problem))
}

func (c *console) showSignIn(w http.ResponseWriter, r *http.Request) error {
	c.offerSignIn(w, r, http.StatusOK, r.Form.Get("next"), "")
	return nil
}

// enter goes on to next after a sign-in, or offers another try. unknown is what to say of a wrong credential.
func (c *console) enter(w http.ResponseWriter, r *http.Request, next string, err error, unknown string) error {
	status := api.Status(err)
	switch {
	case err == nil:
		return redirect(w, r, local(next))
	case errors.Is(err, auth.ErrUnknown):
		c.Logger.WarnContext(r.Context(), "a sign-in was refused", "peer", r.RemoteAddr)
		c.offerSignIn(w, r, status, next, unknown)
	case errors.Is(err, auth.ErrProvider):
		c.Logger.WarnContext(r.Context(), "a sign-in failed", "error", err)
		c.offerSignIn(w, r, http.StatusBadGateway, next, "Single sign-on failed, and the server's log says why. A token still works.")
	case status == http.StatusServiceUnavailable:
		return err
	default:
		c.Logger.WarnContext(r.Context(), "a sign-in was refused", "peer", r.RemoteAddr, "error", err)
		c.offerSignIn(w, r, status, next, sentence(err.Error()))
	}
	return nil
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) error {
	err := c.Sessions.SignIn(w, r, r.PostForm.Get("token"))
	return c.enter(w, r, r.PostForm.Get("next"), err, "That token is not known. The webhook token does not sign anyone in.")
}

func (c *console) acceptLink(w http.ResponseWriter, r *http.Request) error {
	_, err := c.Sessions.Identify(r)
	if err != nil {
		err = c.Sessions.Accept(w, r, r.Form.Get("code"))
	}
	return c.enter(w, r, "/", err, "That link has expired, or is from an earlier run.")
}

func (c *console) beginSSO(w http.ResponseWriter, r *http.Request) error {
	next := local(r.Form.Get("next"))
	provider, err := c.Sessions.BeginSSO(w, r, next)
	if err != nil {
		return c.enter(w, r, next, err, "")
	}
	return redirect(w, r, provider)
}

func (c *console) finishSSO(w http.ResponseWriter, r *http.Request) error {
	next, err := c.Sessions.FinishSSO(w, r)
	return c.enter(w, r, next, err, "")
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) error {
	if err := c.Sessions.SignOut(w, r); err != nil {
		return err
	}
	return redirect(w, r, "/sign-in")
}
