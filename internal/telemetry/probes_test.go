package telemetry

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThePrometheusRulesLeaveOutTheSameProbes(t *testing.T) {
	rules, err := os.ReadFile("../../deploy/prometheus/rules.yaml")
	require.NoError(t, err)
	for label, want := range map[string]string{"http_route": ProbeRoutes, "span_name": ProbeSpans} {
		matchers := regexp.MustCompile(label+`!~"(.*?)"`).FindAllSubmatch(rules, -1)
		require.NotEmpty(t, matchers, label)
		for _, m := range matchers {
			require.Equal(t, want, string(m[1]))
		}
	}
}
