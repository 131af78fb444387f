package signoztest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// recordVariable names a real MCP server. With it set, Replay records that server's answers anew.
const recordVariable = "AGENT99_RECORD_SIGNOZ"

type exchange struct {
	Call   Call   `json:"call"`
	Result Result `json:"result"`
}

// Key returns the API key in the named variable, which only a recording needs.
func Key(variable string) string { return cmp.Or(os.Getenv(variable), "replayed") }

// Replay serves testdata/<test name>.json.gz. Each recorded answer is given once, and only to the very
// arguments it was recorded for, so a query cannot change without meeting a real SigNoz again.
func Replay(t testing.TB) *Server {
	t.Helper()
	path := filepath.Join("testdata", t.Name()+".json.gz")
	if url := os.Getenv(recordVariable); url != "" {
		return record(t, url, path)
	}
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	var left []exchange
	require.NoError(t, json.NewDecoder(unzipped).Decode(&left))
	var mu sync.Mutex
	return Start(t, func(c Call) Result {
		mu.Lock()
		defer mu.Unlock()
		i := slices.IndexFunc(left, func(e exchange) bool { return e.Call.Tool == c.Tool && bytes.Equal(e.Call.Arguments, c.Arguments) })
		if i < 0 {
			t.Errorf("no real SigNoz has answered this call; set %s to record it:\n%s %s", recordVariable, c.Tool, c.Arguments)
			return Failure("NOT_FOUND", "not recorded")
		}
		result := left[i].Result
		left = slices.Delete(left, i, i+1)
		return result
	})
}

func record(t testing.TB, url, path string) *Server {
	var mu sync.Mutex
	var exchanges []exchange
	t.Cleanup(func() {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		enc := json.NewEncoder(w)
		enc.SetEscapeHTML(false)
		require.NoError(t, enc.Encode(exchanges))
		require.NoError(t, w.Close())
		require.NoError(t, os.WriteFile(path, zipped.Bytes(), 0o644))
	})
	return Start(t, func(c Call) Result {
		result, err := forward(url, c)
		if err != nil {
			t.Errorf("record %s: %v", c.Tool, err)
			return Failure("UPSTREAM_ERROR", err.Error())
		}
		mu.Lock()
		defer mu.Unlock()
		exchanges = append(exchanges, exchange{c, result})
		return result
	})
}

func forward(url string, c Call) (Result, error) {
	body := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, c.Tool, c.Arguments)
	req, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	req.Header.Set("SIGNOZ-API-KEY", c.Key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var reply struct{ Result Result }
	err = json.NewDecoder(resp.Body).Decode(&reply)
	return reply.Result, err
}
