package auth_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/auth/oidctest"
)

// memoryStore is a SessionStore whose sessions never expire.
type memoryStore map[string]string

func (m memoryStore) SaveSession(_ context.Context, digest, body string, _ time.Duration) error {
	m[digest] = body
	return nil
}

func (m memoryStore) Session(_ context.Context, digest string) (string, error) { return m[digest], nil }

func (m memoryStore) DeleteSession(_ context.Context, digest string) error {
	delete(m, digest)
	return nil
}

func options(sso auth.OIDC) auth.SessionOptions {
	c := auth.Config{OIDC: sso}
	return auth.SessionOptions{Config: c, Tokens: auth.New(c, apiToken, webhookToken), Store: memoryStore{}, PublicURL: "https://agent99.example.com"}
}

// after is the browser's next request, with the cookies that w set.
func after(w *httptest.ResponseRecorder, target string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	for _, c := range w.Result().Cookies() {
		r.AddCookie(c)
	}
	return r
}

func TestTheCookieIsLockedDownAndNotStored(t *testing.T) {
	o, w := options(auth.OIDC{}), httptest.NewRecorder()
	require.NoError(t, auth.NewSessions(o).SignIn(w, after(httptest.NewRecorder(), "/"), apiToken+"\n"))
	require.Regexp(t, `^__Host-agent99_session=\w{26}; Path=/; Max-Age=86400; HttpOnly; Secure; SameSite=Lax$`, w.Header().Get("Set-Cookie"))
	require.Len(t, o.Store, 1)
	for digest, body := range o.Store.(memoryStore) {
		require.NotContains(t, digest+body, w.Result().Cookies()[0].Value)
		require.NotContains(t, digest+body, apiToken)
	}
}

func TestAnInvitationExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := options(auth.OIDC{})
		o.Invitation = auth.NewInvitation()
		accept := func(code string) error {
			return auth.NewSessions(o).Accept(httptest.NewRecorder(), after(httptest.NewRecorder(), "/"), code)
		}
		require.NoError(t, accept(string(o.Invitation.Code)))
		require.ErrorIs(t, accept(apiToken), auth.ErrUnknown)
		time.Sleep(time.Hour + time.Second)
		require.ErrorIs(t, accept(string(o.Invitation.Code)), auth.ErrUnknown)
	})
}

// callback begins a sign-in, and returns the request with which the browser comes back from the provider.
func callback(t *testing.T, o auth.SessionOptions) *http.Request {
	w := httptest.NewRecorder()
	address, err := auth.NewSessions(o).BeginSSO(w, after(httptest.NewRecorder(), "/"), "/audit?people=1")
	require.NoError(t, err)
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	require.NoError(t, err)
	response, err := http.DefaultTransport.RoundTrip(r)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return after(w, response.Header.Get("Location"))
}

func TestSingleSignOn(t *testing.T) {
	provider := oidctest.Start(t)
	sso := provider.Config()
	sso.Approvers = auth.People{Emails: []string{"Kim@example.com"}, Groups: []string{"sre"}}
	sso.Viewers.Emails = []string{"*@example.com"}
	verified := func(email string) oidctest.Claims { return oidctest.Claims{"email": email, "email_verified": true} }
	sre := func(name string, value any) oidctest.Claims {
		return oidctest.Claims{"groups": []string{"sre"}, name: value}
	}

	for name, c := range map[string]struct {
		claims, info oidctest.Claims
		who          string
		role         auth.Role
		err          error
	}{
		"a listed address":        {claims: verified("kim@example.com"), who: "kim@example.com", role: auth.Approver},
		"a listed domain":         {claims: verified("a@example.com"), who: "a@example.com", role: auth.Viewer},
		"a look-alike address":    {claims: verified("\u212Aim@example.com"), err: auth.ErrForbidden},
		"a listed group":          {claims: sre("preferred_username", "admin"), who: "admin #1001", role: auth.Approver},
		"someone not listed":      {claims: verified("kim@notexample.com"), err: auth.ErrForbidden},
		"an unverified address":   {claims: oidctest.Claims{"email": "kim@example.com"}, err: auth.ErrForbidden},
		"a bare ID token":         {info: verified("kim@example.com"), who: "kim@example.com", role: auth.Approver},
		"groups in the user info": {claims: verified("a@example.com"), info: sre("email", "b@example.com"), who: "a@example.com", role: auth.Approver},
		"half a claim in each":    {claims: oidctest.Claims{"email_verified": true}, info: oidctest.Claims{"email": "kim@example.com"}, err: auth.ErrForbidden},
		"another person's info":   {info: sre("sub", "1002"), err: auth.ErrProvider},
		"another sign-in's token": {claims: sre("nonce", "other"), err: auth.ErrProvider},
		"another client's token":  {claims: sre("aud", "other"), err: auth.ErrProvider},
		"another issuer's token":  {claims: sre("iss", "https://other.invalid"), err: auth.ErrProvider},
		"an expired token":        {claims: sre("exp", 1), err: auth.ErrProvider},
	} {
		t.Run(name, func(t *testing.T) {
			provider.Vouch(c.claims, c.info)
			o, w := options(sso), httptest.NewRecorder()
			replica := auth.NewSessions(o)
			next, err := replica.FinishSSO(w, callback(t, o))
			require.ErrorIs(t, err, c.err)
			who, _ := replica.Identify(after(w, "/"))
			require.Equal(t, []any{c.who, c.role}, []any{who.Name, who.Role})
			if c.err == nil {
				require.Equal(t, "/audit?people=1", next)
			}
		})
	}

	provider.Vouch(verified("kim@example.com"), nil)
	t.Run("a callback works once, in the browser that began it", func(t *testing.T) {
		o := options(sso)
		finish := func(r *http.Request) error {
			_, err := auth.NewSessions(o).FinishSSO(httptest.NewRecorder(), r)
			return err
		}
		mine, theirs := callback(t, o), callback(t, o)
		theirs.Header = mine.Header
		require.ErrorIs(t, finish(theirs), auth.ErrForbidden)
		require.NoError(t, finish(mine))
		require.ErrorIs(t, finish(mine), auth.ErrProvider)
	})
	t.Run("a session ends with its listing or its provider", func(t *testing.T) {
		o, w := options(sso), httptest.NewRecorder()
		_, err := auth.NewSessions(o).FinishSSO(w, callback(t, o))
		require.NoError(t, err)
		unlisted, moved := o, o
		unlisted.Config.OIDC, moved.Config.OIDC.Issuer = provider.Config(), "https://other.invalid"
		for _, changed := range []auth.SessionOptions{unlisted, moved} {
			_, err = auth.NewSessions(changed).Identify(after(w, "/"))
			require.ErrorIs(t, err, auth.ErrUnknown)
		}
	})
}
