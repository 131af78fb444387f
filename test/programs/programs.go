// Package programs starts real programs for tests: on loopback, on free ports and in temporary
// folders. A missing program fails the test rather than skipping it.
package programs

import (
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// Root is the top folder of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Shared is the folder of recorded exchanges and labelled cases: $AGENT99_SHARED, or ../shared.
func Shared(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("AGENT99_SHARED")
	if dir == "" {
		dir = filepath.Join(Root(), "..", "shared")
	}
	if _, err := os.Stat(dir); err != nil {
		t.Fatalf("this test needs the shared folder; set AGENT99_SHARED: %v", err)
	}
	return dir
}

// Find returns the path of the first of names that is on PATH.
func Find(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatalf("this test needs %s on PATH; .ci/install installs it", names[0])
	return ""
}

// FreeAddr returns a loopback host:port that nothing listens on.
func FreeAddr(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// Process is a running program. It is stopped when the test ends.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs cmd, and prints the end of its output if the test fails.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	out, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	cmd.Stderr = out
	if cmd.Stdout == nil {
		cmd.Stdout = out
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p := &Process{cmd: cmd, log: out.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Tests end programs with signals, so the status says nothing.
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Stop()
		if text := p.Output(); t.Failed() {
			t.Logf("%s wrote:\n%s", filepath.Base(cmd.Path), text[max(0, len(text)-3000):])
		}
	})
	return p
}

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed when the program has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Output is what the program has written so far.
func (p *Process) Output() string {
	text, _ := os.ReadFile(p.log) // A missing file reads as no output.
	return string(text)
}

// Signal sends sig, unless the program has ended.
func (p *Process) Signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// Freeze returns once every thread of the program has stopped. They run on for a moment after the signal.
func (p *Process) Freeze() {
	p.Signal(syscall.SIGSTOP)
	for {
		if _, err := syscall.Wait4(p.PID(), nil, syscall.WUNTRACED, nil); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

// Kill ends the program with SIGKILL and waits for it.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop interrupts the program, and kills it if it has not ended after 20 seconds.
func (p *Process) Stop() {
	p.Signal(syscall.SIGCONT)
	p.Signal(syscall.SIGINT)
	select {
	case <-p.exited:
	case <-time.After(20 * time.Second):
		p.Kill()
	}
}

// Await polls until done reports true, and fails the test after timeout.
func Await(t testing.TB, timeout time.Duration, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %s waiting for %s", timeout, what)
		}
	}
}

// AwaitHTTP waits until url answers 200.
func AwaitHTTP(t testing.TB, url string) {
	t.Helper()
	client := &http.Client{Timeout: 5 * time.Second}
	Await(t, 2*time.Minute, url, func() bool {
		resp, err := client.Get(url)
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		return resp.StatusCode == http.StatusOK
	})
}
