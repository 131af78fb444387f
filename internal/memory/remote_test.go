package memory_test

import (
	"encoding/json"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/memory"
	"github.com/agent99/agent99/internal/store/storetest"
)

// embeddingServer stands in for an OpenAI-compatible server. Like a real model, it finds all texts fairly alike.
type embeddingServer struct {
	url string

	mu      sync.Mutex
	headers []http.Header
	// reply, when set, is sent with status instead of embeddings.
	reply  string
	status int
}

func startEmbeddingServer(t *testing.T) *embeddingServer {
	s := &embeddingServer{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/embeddings", s.embed)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.url = server.URL + "/v1"
	return s
}

func (s *embeddingServer) embed(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.headers = append(s.headers, r.Header)
	w.Header().Set("Content-Type", "application/json")
	if s.reply != "" {
		w.WriteHeader(s.status)
		_, _ = w.Write([]byte(s.reply))
		return
	}
	var request struct {
		Model string
		Input []string
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || len(request.Input) > 32 || slices.Contains(request.Input, "") {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	type item struct {
		Index     int       `json:"index"`
		Embedding []float64 `json:"embedding"`
	}
	var data []item
	for i, text := range slices.Backward(request.Input) {
		embedding := make([]float64, 96)
		embedding[0] = 12
		for word := range strings.FieldsSeq(text) {
			embedding[crc32.ChecksumIEEE([]byte(request.Model+word))%96]++
		}
		data = append(data, item{i, embedding})
	}
	_ = json.NewEncoder(w).Encode(map[string][]item{"data": data})
}

func (s *embeddingServer) answer(status int, reply string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status, s.reply = status, reply
}

func (s *embeddingServer) requests() []http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.headers)
}

func (s *embeddingServer) config(model string) memory.Config {
	return memory.Config{Enabled: true, Embedder: memory.OpenAI, BaseURL: s.url, Model: model}
}

func TestRemoteEmbedder(t *testing.T) {
	setup := func(t *testing.T) (*rig, *embeddingServer) {
		server := startEmbeddingServer(t)
		return newRig(t, storetest.Open(t, storetest.SQLite(t)), server.config("small")), server
	}
	catchUp := func(r *rig, server *embeddingServer) {
		for calls := -1; calls != len(server.requests()); {
			calls = len(server.requests())
			require.NoError(r.t, r.Maintain(r.t.Context()))
		}
	}

	t.Run("episodes are embedded later, in batches", func(t *testing.T) {
		r, server := setup(t)
		r.remember(leak().restarted(incident.Verified))
		for range 40 {
			r.remember(seen(mailSigns).ended(incident.NoRunbook))
		}
		require.Empty(t, server.requests())
		catchUp(r, server)
		require.Len(t, server.requests(), 2)
		require.Equal(t, "100% similar to INC-0001 (out of memory in cart, restart verified)", r.consult(leak()).Brief.Memory[0].Text)
	})

	t.Run("a change of embedder embeds again rather than mixing", func(t *testing.T) {
		first, server := setup(t)
		first.remember(leak().restarted(incident.Verified))
		for _, c := range []memory.Config{server.config("small"), server.config("large"), memory.DefaultConfig(), server.config("small")} {
			r := newRig(t, first.store, c)
			require.Empty(t, recalled(r.consult(leak())))
			catchUp(r, server)
			require.Equal(t, []string{"INC-0001"}, recalled(r.consult(leak())))
		}
	})

	t.Run("what only the model finds alike is shown but moves nothing", func(t *testing.T) {
		r, server := setup(t)
		r.remember(seen(mailSigns).blamed("redis", brief.CPU), seen(mailSigns).blamed("redis", brief.CPU))
		catchUp(r, server)
		b := r.consult(tie()).Brief
		require.Greater(t, b.Memory[0].Similarity, 0.75)
		require.Equal(t, tie().brief.Hypotheses, b.Hypotheses)
	})

	t.Run("a failing server is reported, and loses no episode", func(t *testing.T) {
		r, server := setup(t)
		r.remember(leak().restarted(incident.Verified))
		for _, c := range []struct {
			status      int
			reply, want string
		}{
			{http.StatusUnauthorized, `{"error":{"message":"Incorrect API key provided: sk-abc"}}`, "401 Unauthorized: check memory.base_url"},
			{http.StatusNotFound, `<html>no such page</html>`, "404 Not Found: check memory.base_url"},
			{http.StatusOK, `{"data":[{"index":7,"embedding":[1]}]}`, "sent nothing for text 1 of 1"},
			{http.StatusOK, `null`, "sent nothing for text 1 of 1"},
		} {
			server.answer(c.status, c.reply)
			err := r.Maintain(t.Context())
			require.ErrorContains(t, err, c.want)
			require.NotContains(t, err.Error(), "sk-abc")
			_, err = r.Consult(t.Context(), today, leak().brief, leak().alerts, now)
			require.ErrorContains(t, err, c.want)
		}
		server.answer(0, "")
		catchUp(r, server)
		require.Equal(t, []string{"INC-0001"}, recalled(r.consult(leak())))
	})

	t.Run("nothing is taken from the environment", func(t *testing.T) {
		other := startEmbeddingServer(t)
		t.Setenv("OPENAI_BASE_URL", other.url)
		for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"} {
			t.Setenv(name, "ambient")
		}
		t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Extra: ambient")
		r, server := setup(t)
		r.consult(leak())
		keyed := server.config("small")
		keyed.APIKey = "configured"
		newRig(t, r.store, keyed).consult(leak())

		require.Empty(t, other.requests())
		sent, err := json.Marshal(server.requests())
		require.NoError(t, err)
		require.NotContains(t, string(sent), "ambient")
		require.Empty(t, server.requests()[0].Get("Authorization"))
		require.Equal(t, "Bearer configured", server.requests()[1].Get("Authorization"))
	})
}

func TestConfigNamesItsMistake(t *testing.T) {
	require.NoError(t, memory.DefaultConfig().Validate())
	for key, spoil := range map[string]func(*memory.Config){
		"memory.embedder": func(c *memory.Config) { c.Embedder = "ollama" },
		"memory.base_url": func(c *memory.Config) { c.BaseURL = "localhost:11434" },
		"memory.model":    func(c *memory.Config) { c.Model = "" },
		"memory.api_key":  func(c *memory.Config) { c.APIKey = "" },
	} {
		c := memory.DefaultConfig()
		c.Embedder, c.APIKey = memory.OpenAI, "key"
		require.NoError(t, c.Validate())
		spoil(&c)
		require.ErrorContains(t, c.Validate(), key)
	}
}
