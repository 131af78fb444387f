package auth_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/auth"
)

const apiToken, webhookToken = "the-admin-token-1", "the-webhook-token"

func try(a *auth.Authenticator, peer, forwarded, token string) error {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr = peer
	r.Header.Set("X-Forwarded-For", forwarded)
	r.Header.Set("Authorization", "Bearer "+token)
	_, err := a.Identify(r)
	return err
}

func TestGuessingIsLimited(t *testing.T) {
	const proxy = "10.0.0.1:1"
	type client struct{ peer, forwarded string }
	for name, c := range map[string]struct{ guesser, same, other client }{
		"by address":                    {client{"192.0.2.1:1", ""}, client{"192.0.2.1:2", ""}, client{"192.0.2.2:1", ""}},
		"by IPv6 network":               {client{"[2001:db8::1]:1", ""}, client{"[2001:db8::2]:1", ""}, client{"[2001:db8:1::1]:1", ""}},
		"whatever a stranger forwards":  {client{"192.0.2.1:1", "192.0.2.7"}, client{"192.0.2.1:1", "192.0.2.8"}, client{"192.0.2.7:1", ""}},
		"whatever port a proxy adds":    {client{proxy, "192.0.2.1:50001"}, client{proxy, "192.0.2.1:50002"}, client{proxy, "192.0.2.7:50001"}},
		"by what a trusted proxy added": {client{proxy, "192.0.2.7, 192.0.2.1"}, client{proxy, "192.0.2.8, 192.0.2.1, 10.0.0.2"}, client{proxy, "192.0.2.7"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := auth.New(auth.Config{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}, apiToken, webhookToken)
				for i := range 10 {
					require.ErrorIs(t, try(a, c.guesser.peer, c.guesser.forwarded, fmt.Sprint("guess-", i)), auth.ErrUnknown)
				}
				require.ErrorIs(t, try(a, c.same.peer, c.same.forwarded, apiToken), auth.ErrThrottled)
				require.NoError(t, try(a, c.other.peer, c.other.forwarded, apiToken))
				time.Sleep(time.Minute)
				require.NoError(t, try(a, c.same.peer, c.same.forwarded, apiToken))
			})
		})
	}
}

func TestAScriptWithAnOldTokenLocksNobodyOut(t *testing.T) {
	a := auth.New(auth.Config{}, apiToken, webhookToken)
	for range 100 {
		require.ErrorIs(t, try(a, "192.0.2.1:1", "", "an-old-token"), auth.ErrUnknown)
		require.ErrorIs(t, try(a, "192.0.2.1:1", "", ""), auth.ErrUnknown)
	}
	require.NoError(t, try(a, "192.0.2.1:1", "", apiToken))
}

func TestConfigMistakesNameTheirKey(t *testing.T) {
	const issuer = "https://id.example.com"
	emails := func(email string) auth.People { return auth.People{Emails: []string{email}} }
	require.NoError(t, auth.Config{}.Validate())
	require.NoError(t, auth.Config{OIDC: auth.OIDC{Issuer: issuer, ClientID: "a", Viewers: emails("*@example.com")}}.Validate())
	for want, c := range map[string]auth.Config{
		"at least 16 characters": {Tokens: []auth.Token{{Name: "a", Token: "short", Role: auth.Viewer}}},
		"viewer or approver":     {Tokens: []auth.Token{{Name: "a", Token: apiToken}}},
		"auth.session_lifetime":  {SessionLifetime: time.Second},
		`issuer is ""`:           {OIDC: auth.OIDC{ClientID: "a"}},
		"https address":          {OIDC: auth.OIDC{Issuer: "http://id.example.com"}},
		"auth.oidc.client_id":    {OIDC: auth.OIDC{Issuer: issuer}},
		"lets nobody in":         {OIDC: auth.OIDC{Issuer: issuer, ClientID: "a"}},
		`"example.com" is`:       {OIDC: auth.OIDC{Issuer: issuer, ClientID: "a", Viewers: emails("example.com")}},
		`"*@*" is`:               {OIDC: auth.OIDC{Issuer: issuer, ClientID: "a", Viewers: emails("*@*")}},
	} {
		require.ErrorContains(t, c.Validate(), want)
	}
}
