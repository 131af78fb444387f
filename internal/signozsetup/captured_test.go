//go:build real

package signozsetup

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/telemetry/signoz"
	"github.com/agent99/agent99/internal/telemetry/signoz/signoztest"
)

func TestRealCapturedApply(t *testing.T) {
	// apply answers each tool with a capture, and creates the channel with the named one.
	apply := func(createChannel string) ([]Outcome, error) {
		results := map[signoz.Tool]signoztest.Result{}
		for tool, name := range map[signoz.Tool]string{
			channelTools.list: "list-channels", channelTools.create: createChannel,
			ruleTools.list: "list-alert-rules", ruleTools.create: "create-alert-anomaly-enterprise-unlicensed",
			dashboardTools.list: "list-dashboards", dashboardTools.create: "create-dashboard",
		} {
			results[tool] = signoztest.Captured(t, name)
		}
		cfg, o := setup(signoztest.Start(t, func(c signoztest.Call) signoztest.Result { return results[signoz.Tool(c.Tool)] }))
		o.Anomaly = true
		return Apply(t.Context(), cfg, o)
	}
	outcomes, err := apply("create-channel-unreachable")
	require.NoError(t, err)
	require.Equal(t, strings.Repeat("c", 9), actions(outcomes), "the captured rules share our names but are not ours")
	require.Contains(t, outcomes[0].Note, "did NOT reach")
	require.Empty(t, outcomes[3].Note, "the enterprise build accepts the anomaly rule")

	_, err = apply("err-create-channel-editor")
	require.ErrorContains(t, err, "give its service account the signoz-admin role")
}
