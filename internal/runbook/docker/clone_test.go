package docker

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/runbook"
)

// A real engine is in this state only for as long as its disk is slow.
func TestCreateWaitsForAnEarlierRequest(t *testing.T) {
	var looks atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("/_ping", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Api-Version", "1.44") })
	mux.HandleFunc("POST /{version}/containers/create", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the name is in use", http.StatusConflict)
	})
	mux.HandleFunc("GET /{version}/containers/web/json", func(w http.ResponseWriter, r *http.Request) {
		if looks.Add(1) < 3 {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, `{"Id": "earlier", "Name": "/web", "State": {}, "Config": {}, "HostConfig": {}}`)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	target, err := new(Engines).Target(Config{Host: "tcp://" + server.Listener.Addr().String()}, runbook.Limits{})
	require.NoError(t, err)

	var b blueprint
	b.config.Image = "app:1"
	c, err := target.create(t.Context(), "web", b)
	require.NoError(t, err)
	require.Equal(t, "earlier", c.ID)
}
