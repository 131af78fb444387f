package programs

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// PrometheusOptions says what a server starts with. Every field may be empty.
type PrometheusOptions struct {
	// Config is the text of prometheus.yml.
	Config string
	// History is past samples in the OpenMetrics format, each with its time.
	History string
	Flags   []string
}

// StartPrometheus starts a server and returns its URL.
func StartPrometheus(t testing.TB, opts PrometheusOptions) string {
	t.Helper()
	addr, data := FreeAddr(t), t.TempDir()
	if opts.History != "" {
		Promtool(t, "tsdb", "create-blocks-from", "openmetrics", "--quiet", WriteFile(t, "history", opts.History+"# EOF\n"), data)
	}
	Start(t, exec.Command(Find(t, "prometheus"), append([]string{
		"--config.file", WriteFile(t, "prometheus.yml", opts.Config), "--storage.tsdb.path", data, "--web.listen-address", addr,
	}, opts.Flags...)...))
	AwaitHTTP(t, "http://"+addr+"/-/ready")
	return "http://" + addr
}

// Promtool runs promtool, and fails the test if it does.
func Promtool(t testing.TB, args ...string) {
	t.Helper()
	if out, err := exec.Command(Find(t, "promtool"), args...).CombinedOutput(); err != nil {
		t.Fatalf("promtool %v: %v\n%s", args, err, out)
	}
}

// WriteFile writes text to a new temporary folder and returns the file's path.
func WriteFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
