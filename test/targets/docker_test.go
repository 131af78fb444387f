//go:build real

package targets

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/moby/moby/api/types/events"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/test/programs"
)

func TestRealDocker(t *testing.T) {
	t.Parallel()
	e := startEngine(t)
	// container deploys each image in turn under a new name.
	container := func(t *testing.T, flags []string, images ...string) (subject, string) {
		name := e.newName()
		for _, image := range images {
			e.deploy(t, name, image, flags...)
		}
		return newSubject(t, containerTarget(e.Host, name)), name
	}

	t.Run("a first start is no deploy, and rollback then infers the image", func(t *testing.T) {
		s, _ := container(t, nil, "app:2")
		require.Empty(t, s.observe().Changes)
		require.Contains(t, s.propose(runbook.Rollback).Action, "to app:1 (the newest older image")
		oldest, _ := container(t, nil, "app:1")
		oldest.requireUnsupported(runbook.Rollback, "no image of app older")
	})
	t.Run("rollback keeps what the operator set, and is not itself a deploy", func(t *testing.T) {
		s, name := container(t, []string{"--env", "OWN=1", "--label", "team=shop", "--memory", "64m", "--restart", "always"}, "app:1", "app:2")
		bad := e.inspect(t, name)
		changes := s.observe().Changes
		require.Len(t, changes, 1)
		require.Equal(t, telemetry.Deploy, changes[0].Kind)
		require.Equal(t, "image changed from app:1 to app:2", changes[0].Description)

		p := s.propose(runbook.Rollback)
		require.Equal(t, "Roll back container "+name+" from image app:2 to app:1", p.Action)
		require.NoError(t, s.run(p))
		require.Equal(t, []string{name + " app:1 running"}, e.states(t, name))
		now := e.inspect(t, name)
		require.ElementsMatch(t, []string{"OWN=1", "VERSION=1"}, now.Config.Env)
		require.Equal(t, "shop", now.Config.Labels["team"])
		require.Equal(t, bad.HostConfig.Memory, now.HostConfig.Memory)
		require.Equal(t, bad.HostConfig.RestartPolicy, now.HostConfig.RestartPolicy)
		require.Equal(t, bad.Mounts[0].Name, now.Mounts[0].Name, "the anonymous volume")
		require.Empty(t, s.observe().Changes)
		s.requireUnsupported(runbook.Rollback, "already rolled back")
	})
	t.Run("a tag that has moved is not taken for the image that ran under it", func(t *testing.T) {
		moving := e.newName()
		e.Run(t, "tag", "app:1", moving)
		s, _ := container(t, nil, moving, "app:2")
		require.NotContains(t, s.propose(runbook.Rollback).Action, "no record")
		e.Run(t, "tag", "broken:1", moving)
		require.Contains(t, s.propose(runbook.Rollback).Action, "to app:1 (the newest older image")
	})
	t.Run("a failed rollback leaves the old container running", func(t *testing.T) {
		s, name := container(t, nil, "broken:1", "app:2")
		id := e.inspect(t, name).ID
		p := s.propose(runbook.Rollback)
		err := s.run(p)
		require.ErrorIs(t, err, runbook.ErrFailed)
		require.ErrorContains(t, err, "exit code 3")
		require.ErrorIs(t, s.run(p), runbook.ErrChanged, "it is not tried twice")
		require.Equal(t, []string{name + " app:2 running"}, e.states(t, name))
		require.Equal(t, id, e.inspect(t, name).ID)
	})
	t.Run("a Compose service is rolled back and scaled, and Compose still owns it", func(t *testing.T) {
		project := e.newName()
		e.Run(t, "tag", "app:1", project+":latest")
		service := "network_mode: none, image: '" + project + ":latest'"
		e.compose(t, project, service)
		e.Run(t, "tag", "app:2", project+":latest")
		e.compose(t, project, service)
		s := newSubject(t, composeTarget(e.Host, project))
		require.NoError(t, s.run(s.propose(runbook.Rollback)))
		p := s.propose(runbook.Scale)
		require.Equal(t, "Scale Compose service "+project+"/web from 1 to 3 containers", p.Action)
		require.NoError(t, s.run(p))
		require.ElementsMatch(t, replicas(project, 3, "app:1"), e.states(t, project))
		volumes := map[string]bool{}
		for n := range 3 {
			volumes[e.inspect(t, fmt.Sprintf("%s-web-%d", project, n+1)).Mounts[0].Name] = true
		}
		require.Len(t, volumes, 3, "each replica has an anonymous volume of its own")
		require.Equal(t, 4, s.propose(runbook.Scale).Params.ToReplicas)

		e.compose(t, project, "network_mode: none, image: 'app:2', scale: 2")
		require.ElementsMatch(t, replicas(project, 2, "app:2"), e.states(t, project))
	})

	together(t, map[string]func(*testing.T){
		"restart brings back a paused and a killed container": func(t *testing.T) {
			s, name := container(t, nil, "app:1")
			for verb, condition := range map[string]telemetry.Condition{"pause": telemetry.Paused, "kill": telemetry.Exited} {
				// A freeze can fail on a busy host.
				programs.Await(t, patience, verb, func() bool { return e.Command("docker", verb, name).Run() == nil })
				require.Equal(t, condition, s.observe().Workloads[0].Condition)
				p := s.propose(runbook.Restart)
				require.NoError(t, s.run(p))
				require.Equal(t, runbook.Done, s.happened(p))
				now := s.observe().Workloads[0]
				require.Equal(t, telemetry.Running, now.Condition)
				require.NotEmpty(t, now.Host)
			}
			require.Equal(t, 2, e.count(t, name, events.ActionRestart))
		},
		"rollback keeps networks, aliases and a fixed address": func(t *testing.T) {
			name := e.newName()
			// The ranges are those kept for documentation, and the networks are internal.
			for suffix, subnet := range map[string]string{"-a": "203.0.113.224/28", "-b": "203.0.113.240/28"} {
				e.Run(t, "network", "create", "--internal", "--subnet", subnet, name+suffix)
				t.Cleanup(func() { e.Run(t, "network", "rm", name+suffix) })
			}
			e.Run(t, "run", "--detach", "--name", name, "--network", name+"-a", "--network-alias", "api", "--ip", "203.0.113.230", "app:2")
			t.Cleanup(func() { e.Run(t, "rm", "--force", name) })
			e.Run(t, "network", "connect", "--alias", "backend", name+"-b", name)
			s := newSubject(t, containerTarget(e.Host, name))
			require.NoError(t, s.run(s.propose(runbook.Rollback)))
			networks := e.inspect(t, name).NetworkSettings.Networks
			require.Len(t, networks, 2)
			require.Equal(t, "203.0.113.230", networks[name+"-a"].IPAddress.String())
			require.Contains(t, networks[name+"-a"].Aliases, "api")
			require.Contains(t, networks[name+"-b"].Aliases, "backend")
		},
		"a container that changed since the proposal is not touched": func(t *testing.T) {
			s, name := container(t, nil, "app:1")
			p := s.propose(runbook.Restart)
			refusal := errors.New("the store is down")
			require.ErrorIs(t, s.Run(t.Context(), p, func(context.Context) error { return refusal }), refusal)
			e.Run(t, "restart", name)
			s.requireChanged(p)
			p = s.propose(runbook.Restart)
			e.deploy(t, name, "app:1")
			s.requireChanged(p)
			require.Equal(t, 1, e.count(t, name, events.ActionRestart))
		},
		"what cannot work is not planned": func(t *testing.T) {
			s, _ := container(t, []string{"--rm"}, "app:2")
			s.requireUnsupported(runbook.Rollback, "--rm")
			s.requireUnsupported(runbook.Scale, "only a Compose service")
			s, name := container(t, nil, "app:2")
			e.Run(t, "create", "--network", "container:"+name, "app:1")
			s.requireUnsupported(runbook.Rollback, "another container uses the network")
			project := e.newName()
			e.compose(t, project, "network_mode: host, image: 'app:1'")
			newSubject(t, composeTarget(e.Host, project)).requireUnsupported(runbook.Scale, "shares the network")
		},
		"a name is never taken for the start of an id": func(t *testing.T) {
			s, name := container(t, nil, "app:1")
			require.Equal(t, name+" is running", s.check().Detail)
			require.ErrorContains(t, newSubject(t, containerTarget(e.Host, e.inspect(t, name).ID[:8])).check().Err, "docker ps --all")
		},
	})

	// On its own, since the engine's log of 256 events has to reach back to the proposal.
	t.Run("a crash loop is not mistaken for a restart", func(t *testing.T) {
		s, name := container(t, []string{"--restart", "always"}, "broken:1")
		programs.Await(t, patience, "a crash loop", func() bool { return e.inspect(t, name).RestartCount > 2 })
		require.Equal(t, telemetry.CrashLooping, s.observe().Workloads[0].Condition)
		p := s.propose(runbook.Restart)
		require.Equal(t, runbook.NotDone, s.happened(p))
		require.True(t, p.SameAction(s.propose(runbook.Restart)))
		require.NoError(t, s.run(p))
		programs.Await(t, patience, "the next crash", func() bool { return e.inspect(t, name).RestartCount > 0 })
		require.Equal(t, runbook.Done, s.happened(p))
		require.Equal(t, 1, e.count(t, name, events.ActionRestart))
	})
}

func replicas(project string, n int, image string) []string {
	var states []string
	for i := range n {
		states = append(states, fmt.Sprintf("%s-web-%d %s running", project, i+1, image))
	}
	return states
}

// TestRealDockerKilled kills the process at every write of every runbook, and counts effects in the engine's events.
func TestRealDockerKilled(t *testing.T) {
	t.Parallel()
	e := startEngine(t)
	const lingering = "network_mode: none, image: 'app:1', environment: [LINGER=1s]"
	cases := []struct {
		name   string
		writes int
		test   func(t *testing.T, name, host string, resume func(subject, runbook.Proposal) string)
	}{
		{"restart", 2, func(t *testing.T, name, host string, resume func(subject, runbook.Proposal) string) {
			e.compose(t, name, lingering+", scale: 2")
			s := newSubject(t, composeTarget(host, name))
			require.Equal(t, "done", resume(s, s.propose(runbook.Restart)))
			require.Equal(t, 1, e.count(t, name+"-web-1", events.ActionRestart))
			require.Equal(t, 1, e.count(t, name+"-web-2", events.ActionRestart))
			require.ElementsMatch(t, replicas(name, 2, "app:1"), e.states(t, name))
		}},
		// Create, stop, start, remove, rename.
		{"rollback", 5, func(t *testing.T, name, host string, resume func(subject, runbook.Proposal) string) {
			e.deploy(t, name, "app:2", "--env", "LINGER=1s")
			s := newSubject(t, containerTarget(host, name))
			require.Equal(t, "done", resume(s, s.propose(runbook.Rollback)))
			require.Equal(t, 1, e.count(t, name+"-next", events.ActionCreate))
			require.Equal(t, 2, e.count(t, name, events.ActionStart), "the bad version once, and the good one once")
			require.Equal(t, []string{name + " app:1 running"}, e.states(t, name))
		}},
		// Create, stop, start, and on failure: stop, start, remove.
		{"failed rollback", 6, func(t *testing.T, name, host string, resume func(subject, runbook.Proposal) string) {
			e.Run(t, "tag", "broken:1", name+":1")
			e.Run(t, "tag", "app:2", name+":2")
			e.deploy(t, name, name+":2")
			s := newSubject(t, containerTarget(host, name))
			require.Contains(t, resume(s, s.propose(runbook.Rollback)), runbook.ErrFailed.Error())
			require.Equal(t, 1, e.count(t, name+"-next", events.ActionStart))
			require.Equal(t, []string{name + " " + name + ":2 running"}, e.states(t, name))
		}},
		// Create and start, twice.
		{"scale", 4, func(t *testing.T, name, host string, resume func(subject, runbook.Proposal) string) {
			e.compose(t, name, lingering)
			s := newSubject(t, composeTarget(host, name))
			require.Equal(t, "done", resume(s, s.propose(runbook.Scale)))
			require.Equal(t, 3, e.count(t, name, events.ActionCreate))
			require.Equal(t, 3, e.count(t, name, events.ActionStart))
			require.ElementsMatch(t, replicas(name, 3, "app:1"), e.states(t, name))
		}},
	}
	tests := map[string]func(*testing.T){}
	for _, c := range cases {
		for n := 1; n <= c.writes; n++ {
			for _, m := range []moment{before, during, after} {
				tests[fmt.Sprintf("%s, %s write %d", c.name, m, n)] = func(t *testing.T) {
					tr, host := e.trap(t)
					c.test(t, e.newName(), host, func(s subject, p runbook.Proposal) string { return tr.killAndResume(s, p, n, m) })
				}
			}
		}
	}
	together(t, tests)
}
