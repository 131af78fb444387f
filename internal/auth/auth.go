// Package auth says who a request comes from and what they may do.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/secret"
)

// Role is what someone may do.
type Role string

// A viewer reads and asks. An approver also decides, closes, retries and amends memory.
const (
	Viewer   Role = "viewer"
	Approver Role = "approver"
)

// Errors from Identify.
var (
	ErrUnknown   = errors.New("a valid credential is needed")
	ErrForbidden = errors.New("not allowed")
	ErrThrottled = errors.New("too many failed sign-ins; wait a minute")
)

// Identity is an authenticated person or script.
type Identity struct {
	incident.Actor
	Role Role
}

type identityKey struct{}

// With returns a context that carries who.
func With(ctx context.Context, who Identity) context.Context {
	return context.WithValue(ctx, identityKey{}, who)
}

// From returns the identity that With stored. With none it has no role.
func From(ctx context.Context) Identity {
	who, _ := ctx.Value(identityKey{}).(Identity)
	return who
}

// MayDecide fails with ErrForbidden unless who is an approver.
func (who Identity) MayDecide() error {
	if who.Role != Approver {
		return fmt.Errorf("%w: %s is a viewer, and this takes the approver role", ErrForbidden, who.Name)
	}
	return nil
}

// Authenticator checks tokens.
type Authenticator struct {
	tokens   []Token
	webhook  secret.Value
	throttle throttle
}

// New returns an Authenticator. The API token signs in as the approver "admin".
func New(c Config, apiToken, webhookToken secret.Value) *Authenticator {
	return &Authenticator{
		tokens: append([]Token{{Name: "admin", Token: apiToken, Role: Approver}}, c.Tokens...), webhook: webhookToken,
		throttle: throttle{proxies: c.TrustedProxies},
	}
}

// Identify returns whose token r carries. The webhook token identifies nobody. Nor does a browser's
// cookie, so no page can make a signed-in browser call the API.
func (a *Authenticator) Identify(r *http.Request) (Identity, error) {
	t, err := a.holder(r, credential(r))
	if errors.Is(err, ErrUnknown) && a.MaySend(r) {
		return Identity{}, fmt.Errorf("%w: the webhook token opens only /alerts and /changes", err)
	} else if err != nil {
		return Identity{}, err
	}
	via := "api"
	if strings.HasPrefix(r.UserAgent(), "agent99-cli") {
		via = "cli"
	}
	return t.identity(via), nil
}

// holder finds the token that was given, within the limit on wrong guesses.
func (a *Authenticator) holder(r *http.Request, given string) (Token, error) {
	if given == "" {
		return Token{}, ErrUnknown
	}
	i := slices.IndexFunc(a.tokens, func(t Token) bool { return matches(given, t.Token) })
	if err := a.throttle.admit(r, given, i >= 0); err != nil {
		return Token{}, err
	}
	if i < 0 {
		return Token{}, ErrUnknown
	}
	return a.tokens[i], nil
}

func (t Token) identity(via string) Identity {
	return Identity{incident.Actor{Name: t.Name, Via: via}, t.Role}
}

// MaySend reports whether r carries the webhook token.
func (a *Authenticator) MaySend(r *http.Request) bool { return matches(credential(r), a.webhook) }

// credential is a Bearer token or a Basic password. SigNoz's MCP tool can set only the latter.
func credential(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// matches compares digests, so that its time tells nothing of the token, not even its length.
func matches(given string, token secret.Value) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return given != "" && subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
