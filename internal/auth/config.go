package auth

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/secret"
)

// Token is a named credential.
type Token struct {
	Name  string       `yaml:"name"`
	Token secret.Value `yaml:"token"`
	Role  Role         `yaml:"role"`
}

// Config lists who may sign in, besides the holder of the API token.
type Config struct {
	Tokens []Token `yaml:"tokens"`
	OIDC   OIDC    `yaml:"oidc"`
	// SessionLifetime is how long a browser stays signed in: a day when zero.
	SessionLifetime time.Duration `yaml:"session_lifetime"`
	// TrustedProxies are the networks whose X-Forwarded-For header names the client.
	TrustedProxies []netip.Prefix `yaml:"trusted_proxies"`
}

// Validate names the first setting that cannot work.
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
	if c.SessionLifetime != 0 && c.SessionLifetime < time.Minute {
		return errors.New("auth.session_lifetime must be at least 1m")
	}
	return c.OIDC.validate()
}

// OIDC is sign-in through an OpenID Connect provider. It is off when Issuer is empty.
type OIDC struct {
	Issuer       string       `yaml:"issuer"`
	ClientID     string       `yaml:"client_id"`
	ClientSecret secret.Value `yaml:"client_secret"`
	// Scopes are asked for besides openid, email and profile.
	Scopes []string `yaml:"scopes"`
	// GroupsClaim is the claim that lists someone's groups: "groups" when empty.
	GroupsClaim string `yaml:"groups_claim"`
	Approvers   People `yaml:"approvers"`
	Viewers     People `yaml:"viewers"`
}

// People are matched by verified email address, where "*@example.com" is a whole domain, or by group.
type People struct {
	Emails []string `yaml:"emails"`
	Groups []string `yaml:"groups"`
}

func (o OIDC) validate() error {
	emails := slices.Concat(o.Approvers.Emails, o.Viewers.Emails)
	listed := len(emails)+len(o.Approvers.Groups)+len(o.Viewers.Groups) > 0
	switch {
	case o.Issuer == "" && o.ClientID == "" && !listed:
		return nil
	case !private(o.Issuer):
		return fmt.Errorf("auth.oidc.issuer is %q; write the provider's https address, such as https://accounts.google.com", o.Issuer)
	case o.ClientID == "":
		return errors.New("auth.oidc.client_id is missing; the provider gives one when you register Agent 99")
	case !listed:
		return errors.New("auth.oidc lets nobody in; list emails or groups under auth.oidc.approvers or auth.oidc.viewers")
	}
	for _, email := range emails {
		user, domain, _ := strings.Cut(email, "@")
		if user == "" || domain == "" || strings.Contains(strings.TrimPrefix(email, "*@"), "*") {
			return fmt.Errorf("auth.oidc: %q is neither an address nor a domain like \"*@example.com\"", email)
		}
	}
	return nil
}

// private reports whether nobody on the network can read or change what is sent to address.
func private(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // A name gives the zero address, which is not loopback.
	return u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost")
}

// role is empty for someone who is not listed.
func (o OIDC) role(email string, groups []string) Role {
	switch {
	case o.Approvers.include(email, groups):
		return Approver
	case o.Viewers.include(email, groups):
		return Viewer
	}
	return ""
}

func (p People) include(email string, groups []string) bool {
	// Case is ignored only in ASCII, as Unicode folds look-alikes such as the Kelvin sign onto letters.
	_, domain, _ := strings.Cut(email, "@")
	ascii := !strings.ContainsFunc(email, func(r rune) bool { return r > 127 })
	return slices.ContainsFunc(p.Groups, func(g string) bool { return slices.Contains(groups, g) }) ||
		slices.ContainsFunc(p.Emails, func(e string) bool {
			return e == email || ascii && (strings.EqualFold(e, email) || strings.EqualFold(e, "*@"+domain))
		})
}
