// Package auth says who a request comes from and what they may do.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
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

// Token is a named credential.
type Token struct {
	Name  string       `yaml:"name"`
	Token secret.Value `yaml:"token"`
	Role  Role         `yaml:"role"`
}

// Config lists who may sign in, besides the holder of the API token.
type Config struct {
	Tokens []Token `yaml:"tokens"`
}

// Validate names the first token that cannot work.
func (c Config) Validate() error {
	seen := map[secret.Value]string{}
	for i, t := range c.Tokens {
		switch {
		case t.Name == "":
			return fmt.Errorf("auth.tokens[%d] needs a name, which the audit log will show", i)
		case len(t.Token) < 16:
			return fmt.Errorf("auth.tokens: the token of %s must be at least 16 characters; make one with `openssl rand -hex 16`", t.Name)
		case t.Role != Viewer && t.Role != Approver:
			return fmt.Errorf("auth.tokens: the role of %s must be viewer or approver", t.Name)
		case seen[t.Token] != "":
			return fmt.Errorf("auth.tokens: %s and %s have the same token", seen[t.Token], t.Name)
		}
		seen[t.Token] = t.Name
	}
	return nil
}

// Authenticator checks credentials.
type Authenticator struct {
	tokens  []Token
	webhook secret.Value
}

// New returns an Authenticator. The API token signs in as the approver "admin".
func New(c Config, apiToken, webhookToken secret.Value) *Authenticator {
	return &Authenticator{tokens: append([]Token{{Name: "admin", Token: apiToken, Role: Approver}}, c.Tokens...), webhook: webhookToken}
}

// Identify returns who sent r. The webhook token identifies nobody.
func (a *Authenticator) Identify(r *http.Request) (Identity, error) {
	given := credential(r)
	for _, t := range a.tokens {
		if matches(given, t.Token) {
			via := "api"
			if strings.HasPrefix(r.UserAgent(), "agent99-cli") {
				via = "cli"
			}
			return Identity{incident.Actor{Name: t.Name, Via: via}, t.Role}, nil
		}
	}
	return Identity{}, ErrUnknown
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
