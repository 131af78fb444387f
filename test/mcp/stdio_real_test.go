//go:build real

package mcp_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/test/programs"
)

func TestRealTheBinaryRelaysOnStdio(t *testing.T) {
	f := setup(t)
	cmd := exec.Command(programs.AgentBinary(t), "mcp")
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "AGENT99_URL=" + strings.TrimSuffix(f.endpoint, "mcp"), "AGENT99_API_TOKEN=" + string(f.Config().APIToken)}
	session := connect(t, &mcp.CommandTransport{Command: cmd})
	exercise(t, session)
	require.NoError(t, session.Close(), "it exits with 0 when its input ends")
}
