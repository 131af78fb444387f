//go:build real

package faults

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/test/programs"
)

// frozenFor is long enough for the other replicas to take over.
const frozenFor = 11 * time.Second

func TestRealThreeReplicasUnderFaults(t *testing.T) {
	t.Parallel()
	inRounds(t, threeReplicasUnderFaults)
}

func threeReplicasUnderFaults(t *testing.T, d *rand.Rand) {
	const killsPerSite = 8 // Slack takes one post a second, and an incident makes three.
	kills, pg := scaled(40, 100), programs.StartPostgres(t)
	p := startProxy(t, pg.Addr, pg.NewDatabase(t))
	tr := startTrial(t, setup{sites: kills / killsPerSite, replicas: 3, databaseURL: p.url})

	var (
		frozen                 *programs.Agent
		thawAt                 time.Time
		freezes, crashes, cuts int
	)
	for kill := range kills {
		if kill%killsPerSite == 0 {
			tr.keepBusy()
		}
		pause(d, 400*time.Millisecond)
		if frozen != nil && time.Now().After(thawAt) {
			frozen.Signal(syscall.SIGCONT)
			frozen = nil
			time.Sleep(500 * time.Millisecond) // It gets its chance to act on what it held.
		}
		switch {
		case kill%killsPerSite == 0 && frozen == nil:
			frozen, thawAt = tr.replicas[d.IntN(3)], time.Now().Add(frozenFor)
			frozen.Freeze()
			freezes++
		case kill%40 == 25:
			pg.Crash()
			pg.Start()
			crashes++
		case kill%5 == 1:
			p.cut()
			cuts++
		}
		victim := tr.replicas[d.IntN(3)]
		for victim == frozen {
			victim = tr.replicas[d.IntN(3)]
		}
		victim.Kill()
		victim.Start()
	}
	if frozen != nil {
		time.Sleep(time.Until(thawAt))
		frozen.Signal(syscall.SIGCONT)
	}
	tr.judge(fmt.Sprintf("%d kills, %d freezes, %d crashes of PostgreSQL, %d cuts of every connection", kills, freezes, crashes, cuts))
}

// The replica freezes with the runbook's start committed and its request lost on the way. Another
// finds that nothing happened and runs it, and the first must not run it again when it wakes.
func TestRealAFrozenReplicaIsTakenOverAndCannotActAgain(t *testing.T) {
	t.Parallel()
	tr := startTrial(t, setup{sites: 1, replicas: 2, databaseURL: programs.StartPostgres(t).NewDatabase(t)})
	first, second := tr.replicas[0], tr.replicas[1]
	second.Stop()
	froze := make(chan time.Time, 1)
	tr.world.intercept(func(bool) bool {
		first.Freeze()
		tr.world.around = nil
		froze <- time.Now()
		return false
	})
	tr.open(approve)
	frozenAt := <-froze
	second.Start()
	programs.Await(t, patience, "the other replica to run it", func() bool { return tr.world.timesReset(0) > 0 })
	first.Signal(syscall.SIGCONT)

	resumed := programs.Get[api.AuditList](second, "/api/v1/audit?kind=resumed").Rows
	tr.judge(fmt.Sprintf("taken over %s after the freeze", resumed[len(resumed)-1].At.Sub(frozenAt).Round(100*time.Millisecond)))
}
