//go:build real

package demolite

import (
	"encoding/json"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/test/programs"
)

func TestRealComposeHoldsEveryPeerAndTarget(t *testing.T) {
	out, err := exec.Command(programs.Find(t, "docker-compose"), "-f", "compose.yaml", "config", "--format", "json").Output()
	require.NoError(t, err)
	var project struct {
		Services map[string]struct {
			Container   string `json:"container_name"`
			Environment map[string]string
		}
	}
	require.NoError(t, json.Unmarshal(out, &project))

	cfg, err := config.Load("agent99.yaml")
	require.NoError(t, err)
	targets := map[string]bool{}
	for _, target := range cfg.Remedies.Targets {
		require.Equal(t, project.Services[target.Service].Container, target.Docker.Container)
		targets[target.Service] = true
	}
	require.NotEmpty(t, project.Services["checkout"].Environment)
	for name, value := range project.Services["checkout"].Environment {
		if strings.HasSuffix(name, "_URL") {
			peer, err := url.Parse(value)
			require.NoError(t, err)
			require.Contains(t, targets, peer.Hostname())
		}
	}
}
