// Package signoztest stands in for SigNoz's MCP server, with answers that a real one gave.
package signoztest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/test/programs"
)

// Call is one call of a tool.
type Call struct {
	Tool      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	// Key is the API key that came with it. It is never recorded.
	Key string `json:"-"`
}

// Result is the result member of a reply to tools/call.
type Result = json.RawMessage

// Server speaks as SigNoz's MCP server does: plain JSON replies, and no session.
type Server struct {
	// URL is the value for signoz.mcp_url.
	URL string

	mu    sync.Mutex
	calls []Call
}

// Start serves until the test ends. answer is called concurrently.
func Start(t testing.TB, answer func(Call) Result) *Server {
	t.Helper()
	s := &Server{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /mcp", func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			ID     json.RawMessage
			Method string
			Params Call
		}
		if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		result := Result(`{"capabilities":{"tools":{}},"protocolVersion":"2025-06-18","serverInfo":{"name":"SigNozMCP","version":"test"}}`)
		switch req.Method {
		case "initialize":
		case "tools/call":
			req.Params.Key = r.Header.Get("SIGNOZ-API-KEY")
			s.mu.Lock()
			s.calls = append(s.calls, req.Params)
			s.mu.Unlock()
			result = answer(req.Params)
		default:
			w.WriteHeader(http.StatusAccepted)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, req.ID, result)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL + "/mcp"
	return s
}

// Calls returns those made so far.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Text is a successful result whose first block is text.
func Text(text string) Result {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return Result(`{"content":[{"type":"text","text":` + string(quoted) + `}]}`)
}

// Rows is the result of a scalar query, given its rows as JSON.
func Rows(rows string) Result {
	return Text(`{"status":"success","data":{"data":{"results":[{"queryName":"A","data":` + rows + `}]}}}`)
}

// Failure is the result of a call that SigNoz answered with an error.
func Failure(code, text string) Result {
	return Result(fmt.Sprintf(`{"isError":true,"structuredContent":{"code":%q,"status":500},"content":[{"type":"text","text":%q}]}`, code, text))
}

// Captured returns the result of an exchange in the shared folder, such as "err-wrong-key".
func Captured(t testing.TB, name string) Result {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(programs.Shared(t), "signoz", "captures", "mcp", name+".json"))
	require.NoError(t, err)
	var exchange struct{ Response struct{ Result Result } }
	require.NoError(t, json.Unmarshal(text, &exchange))
	require.NotEmpty(t, exchange.Response.Result)
	return exchange.Response.Result
}
