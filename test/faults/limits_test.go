//go:build real

package faults

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/api/client"
	"github.com/agent99/agent99/test/programs"
)

// capped runs agent99 with at most 512 MiB of data. Go ends with a fatal error past that.
func capped(t *testing.T, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(programs.Find(t, "prlimit"), append([]string{"--data=536870912", programs.AgentBinary(t)}, args...)...)
	cmd.Dir, cmd.Env = t.TempDir(), append(env, "AGENT99_DATA_DIR=data")
	return cmd
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

func TestRealWebhooksPastTheLimitsAreRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	addr := programs.StableAddr(t)
	programs.Start(t, capped(t, []string{"AGENT99_LISTEN=" + addr, "AGENT99_API_TOKEN=" + programs.APIToken}, "serve"))
	programs.AwaitHTTP(t, "http://"+addr+"/readyz")

	send := func(path string, body io.Reader, want ...int) {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+addr+path, body)
		// A server that hangs up on a body that has no end has refused it too.
		if resp, err := (client.Client{Token: programs.APIToken}).RoundTrip(req); err == nil {
			assert.Contains(t, append(want, http.StatusServiceUnavailable), resp.StatusCode, path)
			resp.Body.Close()
		} else {
			assert.Zero(t, req.ContentLength, err)
		}
	}
	crowd := `{"alerts":[` + strings.Repeat("{},", 5_000_000) + `{}]}`
	deep := `{"alerts":[` + strings.Repeat("[", 15<<20)
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			send("/alerts/signoz", endless(' '), http.StatusRequestEntityTooLarge)
			send("/alerts/grafana", strings.NewReader(crowd), http.StatusRequestEntityTooLarge)
			send("/alerts/alertmanager", strings.NewReader(deep), http.StatusBadRequest)
			send("/changes", endless(' '), http.StatusRequestEntityTooLarge)
		})
	}
	senders.Wait()
	programs.AwaitHTTP(t, "http://"+addr+"/readyz")
}

func TestRealFilesPastTheLimitsAreRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	// Gzip members can be joined, so this small file holds one row of 4 GiB.
	member := func(text string) []byte {
		var packed bytes.Buffer
		zip := gzip.NewWriter(&packed)
		_, err := io.WriteString(zip, text)
		require.NoError(t, errors.Join(err, zip.Close()))
		return packed.Bytes()
	}
	logs := append(member("time,service,message\n"+strings.Repeat("1700000000,cart,hello\n", 100)), bytes.Repeat(member(strings.Repeat("x", 16<<20)), 256)...)
	snapshot := filepath.Dir(programs.WriteFile(t, "alert.json", `{"time": 1700000000}`))
	require.NoError(t, os.WriteFile(filepath.Join(snapshot, "logs.csv.gz"), logs, 0o600))

	for want, args := range map[string][]string{
		"limit of 1 MiB": {"doctor", "--config", "/dev/zero"},
		"nested":         {"doctor", "--config", programs.WriteFile(t, "deep.yaml", "listen: "+strings.Repeat("[", 900_000))},
		"2 GiB":          {"diagnose", snapshot},
	} {
		out, err := capped(t, nil, args...).CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(out[:min(len(out), 1000)]), want)
	}
}
