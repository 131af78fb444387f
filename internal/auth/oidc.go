package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/agent99/agent99/internal/secret"
)

// CallbackPath is where the provider sends people back to.
const CallbackPath = "/sign-in/callback"

// attemptLifetime is how long someone may take at the provider.
const attemptLifetime = 10 * time.Minute

// ErrProvider means that the provider could not be reached, or gave an answer that does not hold.
var ErrProvider = errors.New("single sign-on failed")

func (o OIDC) origin() string { return "oidc " + o.Issuer + " " + o.ClientID }

// discovery finds the provider on first use, so that Agent 99 starts, and tokens work, while it is down.
type discovery struct{ found atomic.Pointer[oidc.Provider] }

func (d *discovery) provider(ctx context.Context, issuer string) (*oidc.Provider, error) {
	if p := d.found.Load(); p != nil {
		return p, nil
	}
	p, err := oidc.NewProvider(ctx, issuer)
	if err != nil {
		return nil, fmt.Errorf("%w: read the provider's settings: %w", ErrProvider, err)
	}
	d.found.Store(p)
	return p, nil
}

func providerContext(r *http.Request) context.Context {
	return oidc.ClientContext(r.Context(), &http.Client{Timeout: 10 * time.Second})
}

// HasSSO reports whether a provider is configured.
func (s *Sessions) HasSSO() bool { return s.o.Config.OIDC.Issuer != "" }

func (s *Sessions) client(p *oidc.Provider) *oauth2.Config {
	c := s.o.Config.OIDC
	return &oauth2.Config{
		ClientID: c.ClientID, ClientSecret: string(c.ClientSecret), Endpoint: p.Endpoint(),
		RedirectURL: s.public.JoinPath(CallbackPath).String(), Scopes: append([]string{oidc.ScopeOpenID, "email", "profile"}, c.Scopes...),
	}
}

// BeginSSO returns the provider's address to send the browser to. The state, the nonce and the PKCE
// verifier all derive from one secret in a cookie, so any replica can finish the sign-in.
func (s *Sessions) BeginSSO(w http.ResponseWriter, r *http.Request, next string) (string, error) {
	p, err := s.sso.provider(providerContext(r), s.o.Config.OIDC.Issuer)
	if err != nil {
		return "", err
	}
	key := rand.Text()
	s.setCookie(w, r, "attempt", key+":"+url.QueryEscape(next), attemptLifetime)
	return s.client(p).AuthCodeURL(seal(key, "state"), oidc.Nonce(seal(key, "nonce")), oauth2.S256ChallengeOption(seal(key, "verifier"))), nil
}

// FinishSSO takes the provider's callback, opens a session and returns the next that BeginSSO was given.
func (s *Sessions) FinishSSO(w http.ResponseWriter, r *http.Request) (next string, err error) {
	key, next, _ := strings.Cut(s.cookie(r, "attempt"), ":")
	answer := r.URL.Query()
	if key == "" || !matches(answer.Get("state"), secret.Value(seal(key, "state"))) {
		return "", fmt.Errorf("%w: this sign-in was not begun in this browser, or took over ten minutes; start again", ErrForbidden)
	}
	s.setCookie(w, r, "attempt", "", -time.Second)
	if refusal := answer.Get("error"); refusal != "" {
		return "", fmt.Errorf("%w: the provider said %s", ErrForbidden, cmp.Or(answer.Get("error_description"), refusal))
	}
	held, err := s.redeem(providerContext(r), answer.Get("code"), key)
	if err != nil {
		return "", err
	}
	c := s.o.Config.OIDC
	if c.role(held.Email, held.Groups) == "" {
		return "", fmt.Errorf("%w: %s has no verified address or group that auth.oidc lists as an approver or a viewer", ErrForbidden, held.Name)
	}
	next, _ = url.QueryUnescape(next) // A spoiled one reads as empty.
	return next, s.open(w, r, c.origin(), held)
}

func (s *Sessions) redeem(ctx context.Context, code, key string) (session, error) {
	c := s.o.Config.OIDC
	p, err := s.sso.provider(ctx, c.Issuer)
	if err != nil {
		return session{}, err
	}
	tokens, err := s.client(p).Exchange(ctx, code, oauth2.VerifierOption(seal(key, "verifier")))
	if err != nil {
		return session{}, fmt.Errorf("%w: redeem the code: %w", ErrProvider, err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := p.Verifier(&oidc.Config{ClientID: c.ClientID}).Verify(ctx, raw)
	if err != nil {
		return session{}, fmt.Errorf("%w: check the ID token: %w", ErrProvider, err)
	}
	if token.Nonce != seal(key, "nonce") {
		return session{}, fmt.Errorf("%w: the ID token is for another sign-in", ErrProvider)
	}
	held, err := c.read(token)
	if err == nil && c.needsMore(held) && p.UserInfoEndpoint() != "" {
		held, err = c.complete(ctx, held, p, tokens, token.Subject)
	}
	// People can often choose their username, so the audit log gets the provider's own id with it.
	held.Name = cmp.Or(held.Email, strings.TrimSpace(held.Name+" #"+token.Subject))
	return held, err
}

// complete adds the user info to what the ID token said. In the code flow a provider may give
// addresses and groups only there, as Okta and Authelia do.
func (o OIDC) complete(ctx context.Context, held session, p *oidc.Provider, tokens *oauth2.Token, subject string) (session, error) {
	info, err := p.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return session{}, fmt.Errorf("%w: read the user info: %w", ErrProvider, err)
	}
	if info.Subject != subject {
		return session{}, fmt.Errorf("%w: the user info is about someone else", ErrProvider)
	}
	more, err := o.read(info)
	held.Name, held.Email = cmp.Or(held.Name, more.Name), cmp.Or(held.Email, more.Email)
	if held.Groups == nil {
		held.Groups = more.Groups
	}
	return held, err
}

// needsMore reports whether the config goes by a claim that held lacks.
func (o OIDC) needsMore(held session) bool {
	return held.Email == "" && len(o.Approvers.Emails)+len(o.Viewers.Emails) > 0 ||
		held.Groups == nil && len(o.Approvers.Groups)+len(o.Viewers.Groups) > 0
}

// read takes an ID token or the user info. Each must vouch for its own address.
func (o OIDC) read(from interface{ Claims(any) error }) (held session, err error) {
	var (
		claims struct {
			Email    string `json:"email"`
			Username string `json:"preferred_username"`
			// Verified is true, or "true" from some providers.
			Verified json.RawMessage `json:"email_verified"`
		}
		all map[string]json.RawMessage
	)
	if err := errors.Join(from.Claims(&claims), from.Claims(&all)); err != nil {
		return held, fmt.Errorf("%w: read the claims: %w", ErrProvider, err)
	}
	claim := cmp.Or(o.GroupsClaim, "groups")
	if groups := all[claim]; groups != nil && json.Unmarshal(groups, &held.Groups) != nil {
		return held, fmt.Errorf("%w: the %s claim is not a list of names", ErrProvider, claim)
	}
	if strings.Trim(string(claims.Verified), `"`) == "true" {
		held.Email = claims.Email
	}
	held.Name = claims.Username
	return held, nil
}
