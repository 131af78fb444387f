// Package oidctest is a stand-in OpenID Connect provider. It asks for no password, and holds its
// client to the secret, the redirect address, PKCE and one use of each code.
package oidctest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	keys "github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"github.com/agent99/agent99/internal/auth"
)

const clientID, clientSecret, keyID, accessToken = "agent99", "stand-in-secret", "stand-in-key", "stand-in-access"

// Claims are those of an ID token, or of the user info.
type Claims map[string]any

// Provider is a running stand-in.
type Provider struct {
	*httptest.Server
	key *ecdsa.PrivateKey

	mu           sync.Mutex
	claims, info Claims
	grants       map[string]url.Values
}

// Start runs a provider on loopback until the test ends.
func Start(t testing.TB) *Provider {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	p := &Provider{key: key, grants: map[string]url.Values{}}
	mux := http.NewServeMux()
	mux.Handle("GET /keys", &keys.Server{PublicKeys: []keys.PublicKey{{PublicKey: key.Public(), KeyID: keyID, Algorithm: oidc.ES256}}})
	mux.HandleFunc("GET /.well-known/openid-configuration", p.describe)
	mux.HandleFunc("GET /userinfo", p.userInfo)
	mux.HandleFunc("GET /auth", p.authorize)
	mux.HandleFunc("POST /token", p.token)
	p.Server = httptest.NewServer(mux)
	t.Cleanup(p.Close)
	return p
}

// Config points at the provider, and lets nobody in yet.
func (p *Provider) Config() auth.OIDC {
	return auth.OIDC{Issuer: p.URL, ClientID: clientID, ClientSecret: clientSecret}
}

// Vouch sets who signs in next. The claims, of the ID token and of the user info, replace the standard ones of the same name.
func (p *Provider) Vouch(claims, info Claims) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.claims, p.info = claims, info
}

func (p *Provider) describe(w http.ResponseWriter, _ *http.Request) {
	_ = json.NewEncoder(w).Encode(oidc.ProviderConfig{
		IssuerURL: p.URL, AuthURL: p.URL + "/auth", TokenURL: p.URL + "/token", UserInfoURL: p.URL + "/userinfo", JWKSURL: p.URL + "/keys",
		Algorithms: []string{oidc.ES256},
	})
}

func (p *Provider) userInfo(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+accessToken {
		http.Error(w, "invalid_token", http.StatusUnauthorized)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	info := Claims{"sub": "1001"}
	maps.Copy(info, p.info)
	_ = json.NewEncoder(w).Encode(info)
}

func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	ask := r.URL.Query()
	if ask.Get("client_id") != clientID || ask.Get("response_type") != "code" || ask.Get("code_challenge_method") != "S256" {
		http.Error(w, "invalid_request", http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	code := rand.Text()
	p.grants[code] = ask
	http.Redirect(w, r, ask.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {ask.Get("state")}}.Encode(), http.StatusFound)
}

func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	grant := p.grants[r.FormValue("code")]
	delete(p.grants, r.FormValue("code"))
	w.Header().Set("Content-Type", "application/json")
	if id, secret, _ := r.BasicAuth(); id != clientID || secret != clientSecret || r.FormValue("redirect_uri") != grant.Get("redirect_uri") ||
		oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != grant.Get("code_challenge") {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = w.Write([]byte(`{"error":"invalid_grant"}`))
		return
	}
	claims := Claims{"iss": p.URL, "aud": clientID, "sub": "1001", "exp": time.Now().Add(time.Hour).Unix(), "nonce": grant.Get("nonce")}
	maps.Copy(claims, p.claims)
	payload, _ := json.Marshal(claims) // Tests give only what encodes.
	_ = json.NewEncoder(w).Encode(map[string]string{
		"access_token": accessToken, "token_type": "Bearer", "id_token": keys.SignIDToken(p.key, keyID, oidc.ES256, string(payload)),
	})
}
