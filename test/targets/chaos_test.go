//go:build real

package targets

import (
	"fmt"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/chaos"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/runbook/targets"
	"github.com/agent99/agent99/test/programs"
)

func TestRealChaos(t *testing.T) {
	t.Parallel()
	e := startEngine(t)
	type rig struct {
		name     string
		lab, dry *chaos.Lab
		// state is all that a fault changes: the status, the image, the CPU limit and the processes.
		state func() string
	}
	setup := func(t *testing.T, flags ...string) rig {
		r := rig{name: e.newName()}
		e.deploy(t, r.name, "app:1", flags...)
		target := containerTarget(e.Host, r.name)
		target.TestTarget = true
		options := chaos.Options{Targets: []targets.Target{target}, Dir: t.TempDir()}
		var err error
		r.lab, err = chaos.New(options)
		require.NoError(t, err)
		options.DryRun = true
		r.dry, err = chaos.New(options)
		require.NoError(t, err)
		r.state = func() string {
			c := e.inspect(t, r.name)
			state := fmt.Sprint(c.State.Status, " ", c.Config.Image, " quota ", max(0, c.HostConfig.CPUQuota), " nano ", c.HostConfig.NanoCPUs)
			top, _ := e.Client.ContainerTop(t.Context(), r.name, client.ContainerTopOptions{}) // None once it has ended.
			return fmt.Sprint(state, " processes ", len(top.Processes))
		}
		return r
	}
	inject := func(t *testing.T, lab *chaos.Lab, name string, kind chaos.Kind) []string {
		steps, err := lab.Inject(t.Context(), chaos.Fault{Kind: kind, Service: name, Image: "app:2"})
		require.NoError(t, err)
		return steps
	}
	heal := func(t *testing.T, lab *chaos.Lab) []string {
		steps, err := lab.Heal(t.Context())
		require.NoError(t, err)
		return steps
	}
	const healthy = "running app:1 quota 0 nano 0 processes 1"

	tests := map[string]func(*testing.T){
		"heal reverses several faults at once": func(t *testing.T) {
			r := setup(t, "--cpus", "0.2")
			was := r.state()
			for _, kind := range []chaos.Kind{chaos.BadDeploy, chaos.CPUHog, chaos.Latency, chaos.StarveDB} {
				require.NotEmpty(t, inject(t, r.lab, r.name, kind))
			}
			require.ErrorContains(t, r.lab.Preflight(t.Context(), r.name), "is paused")
			heal(t, r.lab)
			require.Equal(t, was, r.state())
		},
		"a restart cures the hog, which leaves no file": func(t *testing.T) {
			r := setup(t)
			inject(t, r.lab, r.name, chaos.CPUHog)
			programs.Await(t, patience, "the hog to delete itself", func() bool { return !strings.Contains(e.Run(t, "diff", r.name), "hog") })
			s := newSubject(t, containerTarget(e.Host, r.name))
			require.NoError(t, s.run(s.propose(runbook.Restart)))
			require.Equal(t, []string{"set the CPU limit of container " + r.name + " to none"}, heal(t, r.lab))
			require.Equal(t, healthy, r.state())
		},
	}
	for kind, broken := range map[chaos.Kind]string{
		chaos.Latency:   "running app:1 quota 1000 nano 0 processes 1",
		chaos.Kill:      "exited app:1 quota 0 nano 0 processes 0",
		chaos.BadDeploy: "running app:2 quota 0 nano 0 processes 1",
		chaos.CPUHog:    "running app:1 quota 100000 nano 0 processes 2",
		chaos.StarveDB:  "paused app:1 quota 0 nano 0 processes 1",
	} {
		tests[string(kind)] = func(t *testing.T) {
			r := setup(t, "--restart", "always")
			require.NoError(t, r.lab.Preflight(t.Context(), r.name))
			planned := inject(t, r.dry, r.name, kind)
			require.Equal(t, healthy, r.state())
			require.Equal(t, planned, inject(t, r.lab, r.name, kind))
			require.Equal(t, broken, r.state())
			require.Empty(t, inject(t, r.lab, r.name, kind))

			planned = heal(t, r.dry)
			require.Equal(t, broken, r.state())
			require.Equal(t, planned, heal(t, r.lab))
			require.Equal(t, healthy, r.state())
			require.Empty(t, heal(t, r.lab))
		}
	}
	together(t, tests)
}
