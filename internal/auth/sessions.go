package auth

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/secret"
)

// SessionStore keeps sessions where every replica finds them.
type SessionStore interface {
	SaveSession(ctx context.Context, digest, body string, lifetime time.Duration) error
	// Session returns an empty body for a session that has ended.
	Session(ctx context.Context, digest string) (body string, err error)
	DeleteSession(ctx context.Context, digest string) error
}

// Invitation is a code that signs in as admin for a short while, and so may be printed in a link.
type Invitation struct {
	Code    secret.Value
	Expires time.Time
}

// NewInvitation returns an invitation that lasts an hour.
func NewInvitation() Invitation {
	return Invitation{Code: secret.Value(rand.Text()), Expires: time.Now().Add(time.Hour)}
}

// SessionOptions are the parts of Sessions. Invitation may be zero.
type SessionOptions struct {
	Config     Config
	Tokens     *Authenticator
	Store      SessionStore
	PublicURL  string
	Invitation Invitation
}

// Sessions signs browsers in and out. It is safe for concurrent use.
type Sessions struct {
	o      SessionOptions
	public *url.URL
	sso    discovery
}

// NewSessions makes no network call. PublicURL must be valid.
func NewSessions(o SessionOptions) *Sessions {
	public, _ := url.Parse(o.PublicURL) // The config has checked it.
	return &Sessions{o: o, public: public}
}

// session holds no role: that is looked up in the config on each request, so a change applies at once.
type session struct {
	// Seal ties the session to the token, or the provider, that opened it.
	Seal string `json:"seal"`
	// The rest is what a provider said. Email is set only if it was verified.
	Name   string   `json:"name,omitempty"`
	Email  string   `json:"email,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

// seal is keyed by the cookie, which is never stored, so the database holds nothing to test a guess against.
func seal(cookie, purpose string) string {
	mac := hmac.New(sha256.New, []byte(cookie))
	mac.Write([]byte(purpose))
	return hex.EncodeToString(mac.Sum(nil))
}

func digest(cookie string) string { return seal(cookie, "session") }

func (t Token) origin() string { return "token " + string(t.Token) }

// SignIn opens a session for the holder of a token.
func (s *Sessions) SignIn(w http.ResponseWriter, r *http.Request, token string) error {
	t, err := s.o.Tokens.holder(r, strings.TrimSpace(token))
	if err != nil {
		return err
	}
	return s.open(w, r, t.origin(), session{})
}

// Accept opens a session for the holder of the invitation.
func (s *Sessions) Accept(w http.ResponseWriter, r *http.Request, code string) error {
	if !matches(code, s.o.Invitation.Code) || time.Now().After(s.o.Invitation.Expires) {
		return ErrUnknown
	}
	return s.open(w, r, s.o.Tokens.tokens[0].origin(), session{})
}

func (s *Sessions) open(w http.ResponseWriter, r *http.Request, origin string, held session) error {
	cookie, lifetime := rand.Text(), cmp.Or(s.o.Config.SessionLifetime, 24*time.Hour)
	held.Seal = seal(cookie, origin)
	body, _ := json.Marshal(held) // Strings always encode.
	if err := s.o.Store.SaveSession(r.Context(), digest(cookie), string(body), lifetime); err != nil {
		return fmt.Errorf("save the session: %w", err)
	}
	s.setCookie(w, r, "session", cookie, lifetime)
	return nil
}

// Identify returns whose session r carries.
func (s *Sessions) Identify(r *http.Request) (Identity, error) {
	cookie := s.cookie(r, "session")
	if cookie == "" {
		return Identity{}, ErrUnknown
	}
	body, err := s.o.Store.Session(r.Context(), digest(cookie))
	if err != nil {
		return Identity{}, fmt.Errorf("read the session: %w", err)
	}
	var held session
	if json.Unmarshal([]byte(body), &held) != nil {
		return Identity{}, ErrUnknown
	}
	for _, t := range s.o.Tokens.tokens {
		if held.Seal == seal(cookie, t.origin()) {
			return t.identity("console"), nil
		}
	}
	sso := s.o.Config.OIDC
	if role := sso.role(held.Email, held.Groups); role != "" && held.Seal == seal(cookie, sso.origin()) {
		return Identity{incident.Actor{Name: held.Name, Via: "console, sso"}, role}, nil
	}
	return Identity{}, ErrUnknown
}

// SignOut ends r's session on every replica.
func (s *Sessions) SignOut(w http.ResponseWriter, r *http.Request) error {
	if err := s.o.Store.DeleteSession(r.Context(), digest(s.cookie(r, "session"))); err != nil {
		return fmt.Errorf("end the session: %w", err)
	}
	s.setCookie(w, r, "session", "", -time.Second)
	return nil
}

// cookieName holds the port, because browsers share cookies among all the ports of a host.
func (s *Sessions) cookieName(kind string) string {
	name := "agent99_" + kind + s.public.Port()
	if s.public.Scheme == "https" {
		return "__Host-" + name
	}
	return name
}

func (s *Sessions) cookie(r *http.Request, kind string) string {
	if c, err := r.Cookie(s.cookieName(kind)); err == nil {
		return c.Value
	}
	return ""
}

// setCookie uses Lax rather than Strict, so that a link from a page or a chat opens signed in.
func (s *Sessions) setCookie(w http.ResponseWriter, r *http.Request, kind, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: s.cookieName(kind), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: s.public.Scheme == "https" || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}
