package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/signozsetup"
	"github.com/agent99/agent99/internal/telemetry/signoz/signoztest"
)

func runSigNoz(t *testing.T, args ...string) ([]signozsetup.Outcome, error) {
	t.Helper()
	t.Setenv("AGENT99_DATA_DIR", t.TempDir())
	var out bytes.Buffer
	root := newRoot()
	root.SetOut(&out)
	root.SetErr(io.Discard)
	root.SetArgs(append(append([]string{"signoz"}, args...), "--json"))
	err := root.ExecuteContext(t.Context())
	var outcomes []signozsetup.Outcome
	require.NoError(t, json.Unmarshal(out.Bytes(), &outcomes), err)
	return outcomes, err
}

func TestSigNozValidateAcceptsTheDemoConfig(t *testing.T) {
	outcomes, err := runSigNoz(t, "validate", "--config", "../../deploy/demo-lite/agent99.yaml")
	require.NoError(t, err)
	require.Len(t, outcomes, 9)
}

func TestSigNozApplyReportsWhatItDidBeforeFailing(t *testing.T) {
	server := signoztest.Start(t, func(c signoztest.Call) signoztest.Result {
		if c.Tool == "signoz_create_alert" {
			return signoztest.Failure("PERMISSION_DENIED", "")
		}
		return signoztest.Text("{}")
	})
	t.Setenv("AGENT99_SIGNOZ_MCP_URL", server.URL)
	t.Setenv("AGENT99_PUBLIC_URL", "https://agent99.example.com/")
	t.Setenv("AGENT99_WEBHOOK_TOKEN", "the-webhook-token")
	t.Setenv("SIGNOZ_API_KEY", "viewer")
	t.Setenv("SIGNOZ_ADMIN_API_KEY", "admin")
	outcomes, err := runSigNoz(t, "apply")
	require.ErrorContains(t, err, "rule error-rate-spike")
	require.Len(t, outcomes, 1)
	create := server.Calls()[1]
	require.Equal(t, "admin", create.Key)
	require.JSONEq(t, `{"type":"webhook","name":"agent99","webhook_url":"https://agent99.example.com/alerts/signoz",
		"webhook_username":"agent99","webhook_password":"the-webhook-token"}`, string(create.Arguments))
}
