package custom

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/runbook"
)

const awkward = `a b/../"c"&d=$(touch x); {{key}}`

func define(call Call) Runbook {
	return Runbook{Name: "own", Description: "Do it", Causes: []brief.Cause{brief.Disk}, Call: call, Params: map[string]Param{"text": {Type: "string", Default: new(awkward)}}}
}

func bind(t *testing.T, r Runbook) (*Action, runbook.Proposal) {
	t.Helper()
	require.NoError(t, r.Validate())
	a, err := r.Bind(Subject{Key: "service/cart", Service: "cart"})
	require.NoError(t, err)
	return a, runbook.Proposal{Runbook: r.Name, Plan: a.Plan()}.Sealed()
}

func run(t *testing.T, r Runbook) error {
	a, p := bind(t, r)
	return a.Run(t.Context(), p, func(context.Context) error { return nil })
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func script(t *testing.T, body string) string {
	path := filepath.Join(t.TempDir(), "script")
	require.NoError(t, os.WriteFile(path, []byte(body), 0o600))
	return path
}

func TestValuesStayTextInARequest(t *testing.T) {
	got := make(chan []string, 1)
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- []string{r.Method, r.URL.Path, r.URL.Query().Get("q"), r.Header.Get("Authorization"), r.Header.Get("Idempotency-Key"), string(body)}
	})
	r := define(Call{HTTP: &Request{URL: url + "/{{service}}?q={{ text }}", Token: "hunter2", Body: `{"text": "{{text}}"}`}})
	require.NoError(t, run(t, r))
	_, p := bind(t, r)
	request := <-got
	require.Equal(t, []string{"POST", "/cart", awkward, "Bearer hunter2", p.Hash}, request[:5])
	require.JSONEq(t, fmt.Sprintf(`{"text": %q}`, awkward), request[5])
	require.NotContains(t, fmt.Sprint(p), "hunter2")
}

func TestARequestIsSentOnce(t *testing.T) {
	const dropped = 0
	for status, final := range map[int]bool{http.StatusTemporaryRedirect: true, http.StatusForbidden: true, http.StatusBadGateway: false, dropped: false} {
		var calls atomic.Int64
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1); status == dropped {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		})
		err := run(t, define(Call{HTTP: &Request{URL: url}}))
		require.Error(t, err)
		require.Equal(t, final, errors.Is(err, runbook.ErrFailed), status)
		require.EqualValues(t, 1, calls.Load())
	}
}

func TestACommandGetsItsArgumentsAndNoCredentials(t *testing.T) {
	t.Setenv("SLACK_BOT_TOKEN", "private")
	t.Setenv("PASSED", "yes")
	out := filepath.Join(t.TempDir(), "out")
	r := define(Call{Command: []string{"sh", script(t, `echo "$#|$2|$SLACK_BOT_TOKEN|$PASSED|$AGENT99_IDEMPOTENCY_KEY" > "$1"`), out, "{{text}}"}})
	r.PassEnv = []string{"PASSED"}
	require.NoError(t, run(t, r))
	_, p := bind(t, r)
	got, err := os.ReadFile(out)
	require.NoError(t, err)
	require.Equal(t, "2|"+awkward+"||yes|"+p.Hash+"\n", string(got))
}

func TestACommandThatGoesWrong(t *testing.T) {
	err := run(t, define(Call{Command: []string{"sh", script(t, "echo denied for password=hunter2hunter2; exit 2")}}))
	require.ErrorIs(t, err, runbook.ErrFailed)
	require.ErrorContains(t, err, "denied")
	require.NotContains(t, err.Error(), "hunter2")

	slow := define(Call{Command: []string{"sleep", "600"}})
	slow.Timeout = 500 * time.Millisecond
	err = run(t, slow)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestAnEditVoidsTheApproval(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") })
	_, p := bind(t, define(Call{HTTP: &Request{URL: url, Token: "old"}}))
	rotated, _ := bind(t, define(Call{HTTP: &Request{URL: url, Token: "new"}}))
	refusal := errors.New("the store is down")
	begin := func(context.Context) error { return refusal }
	require.ErrorIs(t, rotated.Run(t.Context(), p, begin), refusal, "a new token is no edit")
	edited, _ := bind(t, define(Call{HTTP: &Request{URL: url, Token: "old", Headers: map[string]string{"X-Env": "prod"}}}))
	require.ErrorIs(t, edited.Run(t.Context(), p, begin), runbook.ErrChanged)
}

func TestHappened(t *testing.T) {
	happened := func(timeout time.Duration, statuses ...int) runbook.Finding {
		r := define(Call{Command: []string{"true"}})
		if r.Timeout = timeout; len(statuses) > 0 {
			var calls atomic.Int64
			r.Check = &Call{HTTP: &Request{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(statuses[min(int(calls.Add(1)), len(statuses))-1])
			})}}
		}
		a, p := bind(t, r)
		finding, _ := a.Happened(t.Context(), p)
		return finding
	}
	require.Equal(t, runbook.CannotTell, happened(time.Second))
	require.Equal(t, runbook.Done, happened(time.Minute, http.StatusNotFound, http.StatusOK), "it was still under way")
	require.Equal(t, runbook.NotDone, happened(time.Second, http.StatusNotFound))
	require.Equal(t, runbook.CannotTell, happened(100*time.Millisecond, http.StatusInternalServerError))
}

func TestMistakesAreNamed(t *testing.T) {
	for want, edit := range map[string]func(*Runbook){
		"built-in":           func(r *Runbook) { r.Name = runbook.Restart },
		`causes lists "oom"`: func(r *Runbook) { r.Causes = []brief.Cause{"oom"} },
		"set one of http":    func(r *Runbook) { r.Command = nil },
		"the program alone":  func(r *Runbook) { r.Command = []string{"systemctl restart nginx"} },
		"shell string":       func(r *Runbook) { r.Command = []string{"sudo", "/bin/bash", "-ec", "rm {{text}}"} },
		"{{txet}} is not":    func(r *Runbook) { r.Command = []string{"rm", "{{txet}}"} },
		"check: set one":     func(r *Runbook) { r.Check = &Call{} },
		"use string, int":    func(r *Runbook) { r.Params = map[string]Param{"n": {Type: "float"}} },
		"not a whole number": func(r *Runbook) { r.Params = map[string]Param{"n": {Type: "int", Default: new("1.5")}} },
		"is not one of": func(r *Runbook) {
			r.Params = map[string]Param{"n": {Type: "string", Default: new("c"), Values: []string{"a"}}}
		},
		"whole URL":             func(r *Runbook) { r.Call = Call{HTTP: &Request{URL: "/flush"}} },
		"holds a login":         func(r *Runbook) { r.Call = Call{HTTP: &Request{URL: "https://me:secret@example.com"}} },
		"http.body is not JSON": func(r *Runbook) { r.Call = Call{HTTP: &Request{URL: "https://example.com", Body: `{"a": {{text}}}`}} },
	} {
		r := define(Call{Command: []string{"true"}})
		edit(&r)
		err := r.Validate()
		if err == nil {
			_, err = r.Bind(Subject{})
		}
		require.ErrorContains(t, err, want)
	}
}
