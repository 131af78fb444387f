//go:build real

package faults

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/test/programs"
)

// onEachStore runs test on SQLite, whose URLs are empty, and on PostgreSQL.
func onEachStore(t *testing.T, test func(t *testing.T, newDatabase func() string)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, func() string { return "" })
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		pg := programs.StartPostgres(t)
		test(t, func() string { return pg.NewDatabase(t) })
	})
}

func TestRealKillsAtRandomMoments(t *testing.T) {
	onEachStore(t, func(t *testing.T, newDatabase func() string) {
		inRounds(t, func(t *testing.T, d *rand.Rand) {
			const killsPerSite = 4
			kills := scaled(24, 100)
			tr := startTrial(t, setup{sites: kills / killsPerSite, replicas: 1, databaseURL: newDatabase()})
			for kill := range kills {
				if kill%killsPerSite == 0 {
					tr.keepBusy()
				}
				// Most of the work of a process comes in its first moments, as it resumes.
				pause(d, []time.Duration{50, 200, 800, 2000}[d.IntN(4)]*time.Millisecond)
				tr.replicas[0].Kill()
				tr.replicas[0].Start()
			}
			tr.judge(fmt.Sprintf("%d kills", kills))
		})
	})
}

func TestRealKillsAroundTheEffect(t *testing.T) {
	onEachStore(t, func(t *testing.T, newDatabase func() string) {
		tr := startTrial(t, setup{sites: 2, replicas: 1, databaseURL: newDatabase()})
		agent := tr.replicas[0]
		for _, afterEffect := range []bool{false, true} {
			var killed atomic.Bool
			process := agent.Process
			tr.world.intercept(func(done bool) bool {
				if done != afterEffect || !killed.CompareAndSwap(false, true) {
					return true
				}
				process.Kill()
				return false
			})
			tr.open(approve)
			programs.Await(t, time.Minute, "the kill", killed.Load)
			<-process.Exited()
			agent.Start()
			programs.Await(t, patience, "the reset", func() bool { return tr.world.timesReset(tr.started-1) > 0 })
		}
		tr.judge("a kill just before a reset and one just after")
	})
}

func TestRealASecondProcessOnOneSQLiteFileIsRefused(t *testing.T) {
	t.Parallel()
	second := programs.StartAgent(t, programs.AgentOptions{}).Command("serve")
	second.Env = append(second.Env, "AGENT99_LISTEN=127.0.0.1:0")
	out, err := second.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "another agent99 is using")
}
