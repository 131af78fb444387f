//go:build real

package packages

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/test/programs"
)

func run(t *testing.T, dir string, env []string, name string, args ...string) []byte {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = dir, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}, env...)
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%s: %v\n%s", name, err, failed.Stderr)
	}
	require.NoError(t, err)
	return out
}

func TestRealTheDebRunsTheDemoOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	run(t, home, []string{"DEB_COMPRESSION=1"}, filepath.Join(programs.Root(), "deploy/deb/build"), programs.AgentBinary(t), "1.2.3", "amd64", "agent99.deb")
	run(t, home, nil, programs.Find(t, "dpkg-deb"), "--extract", "agent99.deb", "root")
	installed := filepath.Join(home, "root/usr/bin/agent99")

	var inc incident.Incident
	require.NoError(t, json.Unmarshal(run(t, home, nil, installed, "demo", "--headless", "--json"), &inc))
	require.Equal(t, incident.Verified, inc.Outcome)
	require.Contains(t, string(run(t, home, nil, installed, "doctor", "--config", "root/etc/agent99/agent99.yaml")), "SQLite")
	require.FileExists(t, filepath.Join(home, "root/usr/share/bash-completion/completions/agent99"))
}

func TestRealComposeFilesValidate(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(programs.Root(), "deploy/*/compose.yaml"))
	require.NoError(t, err)
	require.Len(t, files, 2)
	env := []string{"POSTGRES_PASSWORD=a", "AGENT99_API_TOKEN=b", "AGENT99_WEBHOOK_TOKEN=c", "SIGNOZ_API_KEY=d"}
	for _, file := range files {
		require.Contains(t, string(run(t, t.TempDir(), env, programs.Find(t, "docker-compose"), "--file", file, "config")), "services:")
	}
}
