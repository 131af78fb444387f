package programs

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// The credentials of every Agent.
const (
	APIToken     = "api-token-used-only-in-tests"
	WebhookToken = "webhook-token-used-only-in-tests"
)

// buildAgent keeps one binary for each checkout in the user's cache, so that test processes share it
// and Go links it again only after a change.
var buildAgent = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("AGENT99_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "agent99-tests", fmt.Sprintf("%x", sha256.Sum256([]byte(Root())))[:12])
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	path := filepath.Join(dir, "agent99")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/agent99")
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build agent99: %w\n%s", err, out)
	}
	return path, nil
})

// AgentBinary is $AGENT99_BINARY, or else agent99 built from this checkout.
func AgentBinary(t testing.TB) string {
	t.Helper()
	path, err := buildAgent()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var lastHost atomic.Uint32

// StableAddr returns a loopback host:port that stays free while its server is down. A port of
// 127.0.0.1 may not, since every outgoing connection borrows one.
func StableAddr(t testing.TB) string {
	t.Helper()
	_, port, _ := net.SplitHostPort(FreeAddr(t))
	return fmt.Sprintf("127.0.0.%d:%s", 2+lastHost.Add(1)%250, port)
}

// AgentOptions says how to run agent99. Every field may be empty.
type AgentOptions struct {
	// Config is the text of agent99.yaml.
	Config      string
	Addr        string
	DatabaseURL string
	// Env holds more variables, as KEY=value. The test's own environment is not passed on.
	Env []string
}

// Agent is `agent99 serve`. Its Process is the latest one.
type Agent struct {
	*Process
	URL string
	// Dir is its home and working folder, which holds agent99.yaml and the data folder.
	Dir string
	t   testing.TB
	env []string
}

// StartAgent starts a server with a new data folder, and waits until it is ready.
func StartAgent(t testing.TB, opts AgentOptions) *Agent {
	t.Helper()
	addr := cmp.Or(opts.Addr, StableAddr(t))
	a := &Agent{URL: "http://" + addr, Dir: filepath.Dir(WriteFile(t, "agent99.yaml", opts.Config)), t: t}
	a.env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + a.Dir, "AGENT99_LISTEN=" + addr, "AGENT99_DATA_DIR=" + filepath.Join(a.Dir, "data"),
		"AGENT99_API_TOKEN=" + APIToken, "AGENT99_WEBHOOK_TOKEN=" + WebhookToken,
	}, opts.Env...)
	if opts.DatabaseURL != "" {
		a.env = append(a.env, "AGENT99_DATABASE_URL="+opts.DatabaseURL)
	}
	a.Start()
	return a
}

// Start starts the server again after Kill or Stop, on the same address and data.
func (a *Agent) Start() {
	a.t.Helper()
	a.Process = Start(a.t, a.Command("serve"))
	Await(a.t, 2*time.Minute, "agent99 to be ready", func() bool {
		select {
		case <-a.Exited():
			a.t.Fatal("agent99 serve ended at its start")
		default:
		}
		_, err := a.send(http.MethodGet, "/readyz", "")
		return err == nil
	})
}

// Command returns an agent99 command with the server's settings.
func (a *Agent) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(AgentBinary(a.t), args...)
	cmd.Dir, cmd.Env = a.Dir, a.env
	return cmd
}

// Run runs a command and returns its standard output. A failure fails the test.
func (a *Agent) Run(args ...string) string {
	a.t.Helper()
	return output(a.t, a.Command(args...))
}

// Get decodes the JSON at path. A failure fails the test.
func Get[T any](a *Agent, path string) T {
	a.t.Helper()
	var v T
	body, err := a.send(http.MethodGet, path, "")
	if err == nil {
		err = json.Unmarshal(body, &v)
	}
	if err != nil {
		a.t.Fatal(err)
	}
	return v
}

// Post sends JSON to a webhook or to the API, with the token that it takes. Any status but 2xx is an error.
func (a *Agent) Post(path, body string) error {
	_, err := a.send(http.MethodPost, path, body)
	return err
}

func (a *Agent) send(method, path, body string) ([]byte, error) {
	req, err := http.NewRequest(method, a.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	token := APIToken
	if strings.HasPrefix(path, "/alerts/") || path == "/changes" {
		token = WebhookToken
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, answer)
	}
	return answer, err
}
