//go:build real

package rig

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/eval/live"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/verify"
	"github.com/agent99/agent99/test/programs"
)

const shortWindows = "verify: {window: 4s, delay: 1s, timeout: 90s}"

var oneRestart = []string{"payment " + goodImage}

func TestRealLoop(t *testing.T) {
	postgres := programs.StartPostgres(t)
	together(t, map[string]func(*testing.T, *shop){
		"paused-sqlite":    func(t *testing.T, s *shop) { pausedDependency(t, s, "") },
		"paused-postgres":  func(t *testing.T, s *shop) { pausedDependency(t, s, postgres.NewDatabase(t)) },
		"sigkill-sqlite":   func(t *testing.T, s *shop) { agentKilledTwice(t, s, "") },
		"sigkill-postgres": func(t *testing.T, s *shop) { agentKilledTwice(t, s, postgres.NewDatabase(t)) },
		"killed":           killedService,
		"bad-deploy":       badDeploy,
		"cpu-hog":          cpuHog,
		"useless-fix":      uselessFix,
		"live-eval":        liveEval,
	})
}

// together runs the cases at once. They mostly wait, and t.Parallel would allow only one for each CPU.
func together(t *testing.T, cases map[string]func(*testing.T, *shop)) {
	var names []string
	for name := range cases {
		names = append(names, name)
	}
	r := startRig(t, names...)
	var wg sync.WaitGroup
	for name, run := range cases {
		wg.Go(func() { t.Run(name, func(t *testing.T) { run(t, r.shops[name]) }) })
	}
	wg.Wait()
}

func onCall(t *testing.T, s *shop, databaseURL, settings string) *watch {
	w := s.startAgent(t, databaseURL, settings)
	s.awaitBaseline(t, baseline)
	return w
}

func (w *watch) requireVerified() {
	w.t.Helper()
	inc := w.awaitEnd(patience, incident.Verified)
	windows := inc.Verification.Windows
	for _, window := range windows[len(windows)-3:] {
		require.Equal(w.t, verify.Green, window.Light)
		require.Contains(w.t, window.Text, "checkout")
		require.False(w.t, window.From.Before(inc.Remediation.FinishedAt))
	}
	require.Equal(w.t, incident.Done, inc.State)
	require.Contains(w.t, inc.Postmortem, "payment")
}

func pausedDependency(t *testing.T, s *shop, databaseURL string) {
	w := onCall(t, s, databaseURL, shortWindows)
	w.pause()
	inc := w.awaitProposal(brief.Crash, runbook.Restart)
	require.Contains(t, w.Run("incident", "show", inc.ID.String()), inc.Proposal.Hash)
	require.Empty(t, w.journal.starts(), "nothing runs before approval")
	w.approve(inc)
	w.requireVerified()
	require.Equal(t, oneRestart, w.journal.starts())
}

func agentKilledTwice(t *testing.T, s *shop, databaseURL string) {
	w := onCall(t, s, databaseURL, shortWindows)
	w.pause()
	parked := w.awaitProposal(brief.Crash, runbook.Restart)
	w.Kill()
	w.Start()
	w.approve(parked)

	// The first window is due 5 s after the restart, and the verdict no sooner than 13 s after it.
	w.await("verification to be under way", patience, func(inc incident.Incident) bool {
		return inc.State == incident.Verify && time.Since(inc.Remediation.FinishedAt) > 6*time.Second
	})
	w.Kill()
	killed := time.Now()
	w.Start()
	w.requireVerified()
	require.True(t, w.awaitEnd(patience, incident.Verified).EndedAt.After(killed), "the kill must land before the verdict")
	require.Equal(t, oneRestart, w.journal.starts())
}

func killedService(t *testing.T, s *shop) {
	w := onCall(t, s, "", shortWindows)
	w.Run("chaos", "kill", "payment")
	w.approve(w.awaitProposal(brief.Crash, runbook.Restart))
	w.requireVerified()
	require.Equal(t, oneRestart, w.journal.starts())
}

func badDeploy(t *testing.T, s *shop) {
	w := onCall(t, s, "", shortWindows)
	w.Run("chaos", "bad-deploy", "payment", "--image", badImage)
	w.approve(w.awaitProposal(brief.BadDeploy, runbook.Rollback))
	w.requireVerified()
	require.Equal(t, []string{"payment " + badImage, "payment " + goodImage}, w.journal.starts())
}

func cpuHog(t *testing.T, s *shop) {
	w := onCall(t, s, "", shortWindows)
	w.hog()
	w.approve(w.awaitProposal(brief.CPU, runbook.Restart))
	w.requireVerified()
	require.Equal(t, oneRestart, w.journal.starts())
}

// uselessFix kills a service whose data is corrupt, so that it comes back up and fails most requests.
func uselessFix(t *testing.T, s *shop) {
	w := onCall(t, s, "", "verify: {window: 4s, delay: 1s, timeout: 16s}")
	s.docker.Run(t, "cp", programs.WriteFile(t, "corrupt", ""), s.container("payment")+":/corrupt")
	w.Run("chaos", "kill", "payment")
	w.approve(w.awaitProposal(brief.Crash, runbook.Restart))
	inc := w.awaitEnd(patience, incident.Failed)
	require.Equal(t, incident.Escalated, inc.State)
	require.Contains(t, inc.Escalation, "no recovery")
	require.Equal(t, oneRestart, w.journal.starts())
}

func liveEval(t *testing.T, s *shop) {
	w := onCall(t, s, "", shortWindows)
	refusal, err := w.Command("eval", "scenarios", "--live", "--target", "cart").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(refusal), "not a test target")

	var report live.Report
	require.NoError(t, json.Unmarshal([]byte(w.Run("eval", "scenarios", "--live", "--target", "payment", "--fault", "kill", "--wait", patience.String(), "--json")), &report))
	require.Len(t, report.Runs, 1)
	require.Empty(t, report.Runs[0].Failure)
	require.InDelta(t, w.awaitEnd(patience, incident.Verified).MTTR().Seconds(), report.Runs[0].MTTRSeconds, 0.01)
	require.Equal(t, oneRestart, w.journal.starts())
}

func TestRealShippedFilesAreAccepted(t *testing.T) {
	dir := filepath.Join(programs.Root(), "deploy", "prometheus")
	programs.Promtool(t, "check", "rules", filepath.Join(dir, "rules.yaml"))
	programs.Promtool(t, "test", "rules", filepath.Join(dir, "rules_test.yaml"))
	receivers, err := exec.Command(programs.Find(t, "amtool"), "config", "routes", "test", "--config.file", filepath.Join(dir, "alertmanager.yaml"), "alertname=any").Output()
	require.NoError(t, err)
	require.Equal(t, "agent99,on-call\n", string(receivers))
}
