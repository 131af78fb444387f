//go:build real

package faults

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/api/client"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/test/programs"
)

// mostCommits is more than an incident takes.
const mostCommits = 160

// sweep gives each incident one kill, just after its nth commit and before the process knows of it,
// until an incident ends in fewer. Watch calls its hook at each commit until it is stopped.
func sweep(tr *trial, watch func(hook func()) (stop func())) {
	agent, stride, kills := tr.replicas[0], scaled(16, 1), 0
	for n := 1 + dice().IntN(stride); ; n += stride {
		require.Less(tr, n, mostCommits)
		var commits atomic.Int64
		process := agent.Process
		stop := watch(func() {
			if commits.Add(1) == int64(n) {
				process.Kill()
			}
		})
		tr.open(approve)
		id := incident.ID(tr.started)
		programs.Await(tr, patience, "the kill or the end", func() bool {
			inc, err := client.Get[incident.Incident](tr.Context(), client.Client{URL: agent.URL, Token: programs.APIToken}, "/incidents/"+id.String())
			// The last commits, which deliver the card, come after the end.
			return commits.Load() >= int64(n) || err == nil && inc.State.Ended() && time.Since(inc.EndedAt) > time.Second
		})
		if stop(); commits.Load() < int64(n) {
			break
		}
		<-process.Exited()
		kills++
		agent.Start()
		tr.settle()
	}
	require.Greater(tr, kills*stride, 15)
	tr.judge(fmt.Sprintf("%d kills, one after each commit in steps of %d", kills, stride))
}

func TestRealKillsAtEachCommitOnPostgres(t *testing.T) {
	t.Parallel()
	pg := programs.StartPostgres(t)
	p := startProxy(t, pg.Addr, pg.NewDatabase(t))
	sweep(startTrial(t, setup{sites: mostCommits / scaled(10, 1), replicas: 1, databaseURL: p.url}), func(hook func()) func() {
		p.committed.Store(&hook)
		return func() { p.committed.Store(nil) }
	})
}

// A commit on SQLite, and a line of the card file, each end in a flush. strace reports each one, and
// holds the process there for long enough to kill it.
func TestRealKillsAtEachCommitOnSQLite(t *testing.T) {
	t.Parallel()
	tr := startTrial(t, setup{sites: mostCommits / scaled(10, 1), replicas: 1})
	sweep(tr, func(hook func()) func() {
		lines, out, err := os.Pipe()
		require.NoError(t, err)
		defer out.Close()
		cmd := exec.Command(programs.Find(t, "strace"), "-f", "-p", strconv.Itoa(tr.replicas[0].PID()), "-o", "/dev/stdout",
			"-e", "trace=fsync,fdatasync", "-e", "signal=none", "-e", "inject=fsync,fdatasync:delay_exit=30000")
		cmd.Stdout = out
		strace := programs.Start(t, cmd)
		programs.Await(t, patience, "strace to attach", func() bool { return strings.Contains(strace.Output(), "attached") })
		read := make(chan struct{})
		go func() {
			defer close(read)
			defer lines.Close()
			for scanner := bufio.NewScanner(lines); scanner.Scan(); {
				if strings.Contains(scanner.Text(), "= 0") {
					hook()
				}
			}
		}()
		return func() {
			strace.Stop()
			<-read
		}
	})
}
