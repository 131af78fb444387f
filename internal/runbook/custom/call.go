package custom

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/agent99/agent99/internal/secret"
)

// Of what a call prints or answers, keptOutput bytes are read and shownOutput of them are reported.
const (
	keptOutput  = 16 << 10
	shownOutput = 300
)

var errNotSent = errors.New("nothing was started")

// answer is how a call ended.
type answer struct {
	// ok is a 2xx or exit code 0, and no is a 404 or exit code 1.
	ok, no bool
	// unsure is a 5xx or an end by a signal, which may come after the work was done.
	unsure bool
	text   string
}

// String is the call as an approver reads it.
func (c Call) String() string {
	if c.HTTP == nil {
		return fmt.Sprintf("run %q", c.Command)
	}
	return strings.TrimSpace(c.HTTP.Method + " " + c.HTTP.URL + " " + c.HTTP.Body)
}

// wellFormed checks a call whose placeholders are filled.
func (c Call) wellFormed() error {
	if c.HTTP == nil {
		return nil
	}
	switch u, err := url.Parse(c.HTTP.URL); {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("http.url must be a whole URL that starts with http:// or https://")
	case u.User != nil:
		return errors.New("http.url holds a login, which approvers would see; use http.token or a header")
	case c.HTTP.Body != "" && !json.Valid([]byte(c.HTTP.Body)):
		return errors.New(`http.body is not JSON once its values are filled in; a string needs its quotes, as in {"name": "{{service}}"}`)
	}
	return nil
}

func (a *Action) do(ctx context.Context, c Call, key string) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, a.runbook.Timeout)
	defer cancel()
	if c.HTTP != nil {
		return c.HTTP.send(ctx, key)
	}
	return execute(ctx, c.Command, a.runbook.PassEnv, key)
}

func (r *Request) send(ctx context.Context, key string) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL, strings.NewReader(r.Body))
	if err != nil {
		return answer{}, fmt.Errorf("%w: %w", errNotSent, err)
	}
	if r.Body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	if r.Token != "" {
		req.Header.Set("Authorization", "Bearer "+string(r.Token))
	}
	for name, value := range r.Headers {
		req.Header.Set(name, value)
	}
	req.Header.Set("Idempotency-Key", key)
	// A bare transport follows no redirect. On a connection that it had used before, it would send
	// a request with an Idempotency-Key again, whether or not the server honours the key.
	resp, err := (&http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}).RoundTrip(req)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return answer{}, fmt.Errorf("%w: %w", errNotSent, err)
	}
	if err != nil {
		return answer{}, fmt.Errorf("call %s: %w", req.URL.Host, err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, keptOutput)) // The status is the answer.
	return answer{
		ok: resp.StatusCode/100 == 2, no: resp.StatusCode == http.StatusNotFound, unsure: resp.StatusCode >= 500,
		text: fmt.Sprintf("%s answered %d: %s", req.URL.Host, resp.StatusCode, excerpt(body)),
	}, nil
}

// execute gives the command none of Agent 99's own credentials, and ends its children with it.
func execute(ctx context.Context, argv, passEnv []string, key string) (answer, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = []string{"AGENT99_IDEMPOTENCY_KEY=" + key}
	for _, name := range append([]string{"PATH", "HOME"}, passEnv...) {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	var output head
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return answer{}, fmt.Errorf("%w: %w", errNotSent, err)
	}
	err := cmd.Wait()
	code := cmd.ProcessState.ExitCode()
	if code < 0 && ctx.Err() != nil {
		return answer{}, fmt.Errorf("%s was stopped: %w", argv[0], ctx.Err())
	}
	return answer{ok: code == 0, no: code == 1, unsure: code < 0, text: fmt.Sprintf("%s: %v: %s", argv[0], err, excerpt(output))}, nil
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), keptOutput-len(*h))]...)
	return len(p), nil
}

func excerpt(output []byte) string {
	text := secret.Mask(strings.TrimSpace(string(output)))
	return fmt.Sprintf("%q", cmp.Or(text[:min(len(text), shownOutput)], "no output"))
}
