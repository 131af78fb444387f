//go:build real

// Package targets tests the runbooks against a real Docker engine and a real Kubernetes API server.
package targets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/runbook/targets"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/test/programs"
)

const (
	jobVariable = "AGENT99_TEST_JOB"
	patience    = 3 * time.Minute
)

// job is an approved proposal, as a child process gets it.
type job struct {
	Target   targets.Target
	Proposal runbook.Proposal
	// Begun is the path of a file that stands for the lifecycle's record of the same.
	Begun string
}

func TestMain(m *testing.M) {
	if text := os.Getenv(jobVariable); text != "" {
		fmt.Print(remediate(context.Background(), text))
		return
	}
	m.Run()
}

// remediate follows the lifecycle's protocol: after a begun run, look first, and run again only if it is not done.
func remediate(ctx context.Context, text string) string {
	var j job
	if err := json.Unmarshal([]byte(text), &j); err != nil {
		return err.Error()
	}
	target, err := open(j.Target)
	for range 3 {
		if target == nil || errors.Is(err, runbook.ErrFailed) || errors.Is(err, runbook.ErrChanged) {
			break
		}
		finding := runbook.NotDone
		if _, missing := os.Stat(j.Begun); missing == nil {
			if finding, err = target.Happened(ctx, j.Proposal); err != nil {
				continue
			}
		}
		if finding != runbook.NotDone {
			return string(finding)
		}
		if err = target.Run(ctx, j.Proposal, func(context.Context) error { return os.WriteFile(j.Begun, nil, 0o600) }); err == nil {
			return string(runbook.Done)
		}
	}
	return err.Error()
}

func open(config targets.Target) (runbook.Target, error) {
	inventory, err := targets.New(targets.Config{Targets: []targets.Target{config}})
	if err != nil {
		return nil, err
	}
	return inventory.Bindings(config.Environment)[0].Target, nil
}

// subject is one target, with shorthands that fail the test.
type subject struct {
	runbook.Target
	t      *testing.T
	config targets.Target
}

func newSubject(t *testing.T, config targets.Target) subject {
	t.Helper()
	target, err := open(config)
	require.NoError(t, err)
	return subject{target, t, config}
}

func (s subject) propose(id runbook.ID) runbook.Proposal {
	s.t.Helper()
	plan, err := s.Plan(s.t.Context(), id)
	require.NoError(s.t, err)
	return runbook.Proposal{Incident: "INC-0001", Runbook: id, Service: s.config.Service, Plan: plan, ProposedAt: time.Now()}.Sealed()
}

func (s subject) run(p runbook.Proposal) error {
	return s.Run(s.t.Context(), p, func(context.Context) error { return nil })
}

func (s subject) requireUnsupported(id runbook.ID, reason string) {
	s.t.Helper()
	_, err := s.Plan(s.t.Context(), id)
	require.ErrorIs(s.t, err, runbook.ErrUnsupported)
	require.ErrorContains(s.t, err, reason)
}

func (s subject) requireChanged(p runbook.Proposal) {
	s.t.Helper()
	require.ErrorIs(s.t, s.Run(s.t.Context(), p, func(context.Context) error { return errors.New("begin was called") }), runbook.ErrChanged)
}

func (s subject) happened(p runbook.Proposal) runbook.Finding {
	s.t.Helper()
	finding, err := s.Happened(s.t.Context(), p)
	require.NoError(s.t, err)
	return finding
}

func (s subject) observe() runbook.Observation {
	s.t.Helper()
	seen, err := s.Observe(s.t.Context(), telemetry.Range{From: time.Now().Add(-time.Hour), To: time.Now().Add(time.Second)})
	require.NoError(s.t, err)
	return seen
}

func (s subject) check() targets.Status {
	inventory, err := targets.New(targets.Config{Targets: []targets.Target{s.config}})
	require.NoError(s.t, err)
	return inventory.Check(s.t.Context())[0]
}

// together runs subtests at once. They mostly wait, so t.Parallel's limit of one for each CPU is too low.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var wg sync.WaitGroup
	slots := make(chan struct{}, 8)
	for name, test := range tests {
		wg.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			t.Run(name, test)
		})
	}
	wg.Wait()
}

// moment is when, relative to one write request, the process is killed.
type moment string

const (
	before moment = "before" // The request is lost.
	during moment = "during" // The platform works on it while the next process starts.
	after  moment = "after"  // Its answer is lost.
	late   moment = "late"   // It arrives after the next process has finished.
)

// trap is a proxy in front of a platform that kills its caller at one write request.
type trap struct {
	*httptest.Server
	proxy *httputil.ReverseProxy

	mu      sync.Mutex
	writes  int // left until the one to kill at
	moment  moment
	victim  *programs.Process
	release chan struct{}
	sprung  chan struct{}
}

func newTrap(t *testing.T, upstream string, transport http.RoundTripper) *trap {
	to, err := url.Parse(upstream)
	require.NoError(t, err)
	tr := &trap{release: make(chan struct{}), sprung: make(chan struct{})}
	tr.proxy = &httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(to) }}
	tr.Server = httptest.NewServer(tr)
	t.Cleanup(tr.Close)
	return tr
}

func (tr *trap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tr.mu.Lock()
	hit := false
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		tr.writes--
		hit = tr.writes == 0
	}
	tr.mu.Unlock()
	if !hit {
		tr.proxy.ServeHTTP(w, r)
		return
	}
	defer close(tr.sprung)
	body, _ := io.ReadAll(r.Body)
	forward := func() {
		r := r.WithContext(context.Background())
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		tr.proxy.ServeHTTP(httptest.NewRecorder(), r)
	}
	switch tr.moment {
	case before:
		tr.victim.Kill()
	case during:
		go tr.victim.Kill()
		forward()
	case after:
		forward()
		tr.victim.Kill()
	case late:
		tr.victim.Kill()
		<-tr.release
		forward()
	}
}

// killAndResume runs p in a child process that gets SIGKILL at its nth write, and returns what the next process reports.
func (tr *trap) killAndResume(s subject, p runbook.Proposal, n int, m moment) string {
	t := s.t
	text, err := json.Marshal(job{s.config, p, filepath.Join(t.TempDir(), "begun")})
	require.NoError(t, err)
	start := func() *programs.Process {
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), jobVariable+"="+string(text))
		return programs.Start(t, cmd)
	}
	tr.mu.Lock()
	tr.writes, tr.moment, tr.victim = n, m, start()
	tr.mu.Unlock()
	<-tr.victim.Exited()
	require.Empty(t, tr.victim.Output(), "the first process ended before it was killed")
	next := start()
	<-next.Exited()
	close(tr.release)
	<-tr.sprung
	return next.Output()
}
