package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/eval/cases"
	"github.com/agent99/agent99/internal/reason/modeltest"
)

func TestEvalCasesScoresTheConfiguredModel(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("a", 0o700))
	write := func(path, text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
	metrics := []byte("time,cart|cpu,web|cpu\n")
	for i := range 40 {
		metrics = fmt.Appendf(metrics, "%d,%d,%d\n", 60*i, 100+i%3+900*(i/35), 100+i%2)
	}
	write("labels.csv", "case,root_cause_service\na,cart\n")
	write("a/alert.json", `{"time": 2100}`)
	write("a/metrics.csv", string(metrics))
	d := desk{T: t, stderr: new(bytes.Buffer)}
	d.fails("eval cases . --model", "model.provider")

	model := modeltest.Start(t, modeltest.Turns(modeltest.Use("query_metrics", `{"service":"cart","fresh":true}`), modeltest.Conclude()))
	write("agent99.yaml", fmt.Sprintf("model: {provider: anthropic, name: main, base_url: %q, api_key: %q}", model.URL, string(modeltest.Key)))
	t.Setenv("ANTHROPIC_API_KEY", string(modeltest.Key))
	var report cases.Report
	require.NoError(t, json.Unmarshal([]byte(d.says("eval cases . --model --json")), &report))
	require.Empty(t, report.Cases[0].Refined.Error)
	require.Equal(t, []int{1, model.Billed()}, []int{report.Cases[0].Refined.Rank, report.All.Refined.Tokens})
	require.Contains(t, model.Requests()[1].Results[0], "cpu: median")
	d.says("eval cases . --model", "with model", "0 failed")
}
