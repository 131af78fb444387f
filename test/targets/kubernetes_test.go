//go:build real

package targets

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/test/programs"
)

func TestRealKubernetes(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	t.Run("runbooks", func(t *testing.T) { testKubernetesRunbooks(t, c) })
	t.Run("conditions", func(t *testing.T) { testKubernetesConditions(t, c) })
	t.Run("killed", func(t *testing.T) { testKubernetesKilled(t, c) })
	t.Run("chart", func(t *testing.T) { testChart(t, c) })
}

func testKubernetesRunbooks(t *testing.T, c *cluster) {
	together(t, map[string]func(*testing.T){
		"rollback passes over a restart, and never undoes itself": func(t *testing.T) {
			a := c.newApp(t, "Deployment", "app:2")
			s := a.subject()
			require.NoError(t, s.run(s.propose(runbook.Restart)))
			require.Equal(t, 3, a.templates())
			deploys := s.observe().Changes
			require.Len(t, deploys, 1, "neither the first rollout nor the restart is a deploy")
			require.Equal(t, "revision 2 changed the image from app:1 to app:2", deploys[0].Description)

			p := s.propose(runbook.Rollback)
			require.Equal(t, "Roll back Deployment shop/"+a.name+" from app:2 to revision 1, with app:1", p.Action)
			for range 2 {
				require.NoError(t, s.run(p))
				require.Equal(t, "app:1", a.container()["image"])
			}
			require.NotContains(t, a.container(), "env", "a field that only the bad version had")
			require.Equal(t, 3, a.templates(), "the controller takes the template for the old one")
			require.Equal(t, deploys, s.observe().Changes)
			s.requireUnsupported(runbook.Rollback, "already rolled back")

			a.edit(`{"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "app:2", "env": [{"name": "NEW"}]}]}}}}`)
			require.Len(t, s.observe().Changes, 2, "the bad version was deployed again")
			require.Contains(t, s.propose(runbook.Rollback).Action, "with app:1")
		},
		"the approver is told when every pod would stop at once": func(t *testing.T) {
			a := c.newApp(t, "Deployment", "app:2")
			s := a.subject()
			rolling := s.propose(runbook.Restart)
			require.Contains(t, rolling.Action, "with a rolling update")
			a.edit(`{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}`)
			s.requireChanged(rolling)
			for _, id := range []runbook.ID{runbook.Restart, runbook.Rollback} {
				require.Contains(t, s.propose(id).Action, "every pod stops")
			}
		},
		"a change of settings is not a deploy": func(t *testing.T) {
			for _, kind := range []string{"Deployment", "StatefulSet"} {
				changes := c.newApp(t, kind, "app:1", "app:2").subject().observe().Changes
				require.Len(t, changes, 2, kind)
				require.Equal(t, []telemetry.ChangeKind{telemetry.ConfigChange, telemetry.Deploy}, []telemetry.ChangeKind{changes[0].Kind, changes[1].Kind})
			}
		},
		"a workload that changed since the proposal is not touched": func(t *testing.T) {
			a := c.newApp(t, "Deployment", "app:2")
			s := a.subject()
			restart, rollback, scale := s.propose(runbook.Restart), s.propose(runbook.Rollback), s.propose(runbook.Scale)
			a.edit(`{"spec": {"replicas": 4}}`, "scale")
			s.requireChanged(scale)
			require.Equal(t, runbook.CannotTell, s.happened(scale))
			require.Equal(t, runbook.NotDone, s.happened(restart), "the number of replicas is not part of a restart")
			a.edit(`{"spec": {"paused": true}}`)
			s.requireChanged(restart)
			s.requireUnsupported(runbook.Restart, "is paused")
			s.requireUnsupported(runbook.Rollback, "is paused")
			a.edit(`{"spec": {"paused": false, "template": {"spec": {"containers": [{"name": "main", "image": "app:3"}]}}}}`)
			s.requireChanged(restart)
			s.requireChanged(rollback)
		},
		"a write between the check and the change is checked too": func(t *testing.T) {
			a := c.newApp(t, "Deployment", "app:2")
			s := a.subject()
			meanwhile := func(id runbook.ID, patch string, subresources ...string) error {
				return s.Run(t.Context(), s.propose(id), func(context.Context) error { a.edit(patch, subresources...); return nil })
			}
			require.ErrorIs(t, meanwhile(runbook.Scale, `{"spec": {"replicas": 1}}`), runbook.ErrChanged)
			require.ErrorIs(t, meanwhile(runbook.Rollback, `{"spec": {"template": {"metadata": {"labels": {"hot": "fix"}}}}}`), runbook.ErrChanged)
			require.Equal(t, "app:2", a.container()["image"])
			require.NoError(t, meanwhile(runbook.Restart, `{"metadata": {"labels": {"owner": "shop"}}}`))
			require.EqualValues(t, 1, a.replicas())
		},
		"what would have no effect is not planned": func(t *testing.T) {
			a := c.newApp(t, "Deployment")
			a.subject().requireUnsupported(runbook.Rollback, "no earlier version")
			c.create(t, "shop", `{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: auto},
				spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: `+a.name+`}}}`)
			a.subject().requireUnsupported(runbook.Scale, "HorizontalPodAutoscaler auto")
			set := c.newApp(t, "StatefulSet", "app:2")
			set.subject().requireUnsupported(runbook.Rollback, "only a Deployment")
			set.edit(`{"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}}}`)
			set.subject().requireUnsupported(runbook.Restart, "update strategy")
		},
		"a check says how to find the right name": func(t *testing.T) {
			require.ErrorContains(t, app{c, t, "Deployment", "missing"}.subject().check().Err, "kubectl -n shop get deployments")
		},
	})
}

// testKubernetesConditions writes the statuses that a kubelet would.
func testKubernetesConditions(t *testing.T, c *cluster) {
	a := c.newApp(t, "Deployment")
	programs.Await(t, patience, "the pods", func() bool { return len(a.owned("v1", "Pod")) == 2 })
	condition := func(state string) telemetry.Condition {
		for _, pod := range a.owned("v1", "Pod") {
			_, err := c.resource("v1", "Pod", "shop").Patch(t.Context(), pod.GetName(), types.MergePatchType, []byte(`{"status": {"phase": "Running",
				"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [{"name": "main", "restartCount": 4, `+state+`}]}}`), metav1.PatchOptions{}, "status")
			require.NoError(t, err)
		}
		programs.Await(t, patience, "available pods", func() bool { return strings.Contains(a.subject().observe().Workloads[0].Detail, "2 of 2") })
		return a.subject().observe().Workloads[0].Condition
	}
	ended := func(reason string, ago time.Duration) string {
		return fmt.Sprintf(`, "lastState": {"terminated": {"exitCode": 137, "reason": %q, "finishedAt": %q}}`, reason, time.Now().Add(-ago).Format(time.RFC3339))
	}
	const running, backingOff = `"state": {"running": {}}`, `"state": {"waiting": {"reason": "CrashLoopBackOff"}}`
	require.Equal(t, telemetry.Exited, a.subject().observe().Workloads[0].Condition, "no replica is available")
	require.Equal(t, telemetry.Running, condition(running+ended("OOMKilled", 48*time.Hour)))
	require.Equal(t, telemetry.OOMKilled, condition(running+ended("OOMKilled", time.Minute)))
	require.Equal(t, telemetry.CrashLooping, condition(backingOff+ended("Error", time.Minute)))
}

// testKubernetesKilled counts effects by the generation, which the API server raises at each change of the spec.
func testKubernetesKilled(t *testing.T, c *cluster) {
	transport, err := rest.TransportFor(c.Admin)
	require.NoError(t, err)
	effects := map[runbook.ID]func(*testing.T, app){
		runbook.Restart:  func(t *testing.T, a app) { require.Equal(t, 3, a.templates()) },
		runbook.Rollback: func(t *testing.T, a app) { require.Equal(t, "app:1", a.container()["image"]) },
		runbook.Scale:    func(t *testing.T, a app) { require.EqualValues(t, 4, a.replicas()) },
	}
	tests := map[string]func(*testing.T){}
	for kind, ids := range map[string][]runbook.ID{"Deployment": {runbook.Restart, runbook.Rollback, runbook.Scale}, "StatefulSet": {runbook.Restart, runbook.Scale}} {
		for _, id := range ids {
			for _, m := range []moment{before, during, after, late} {
				tests[fmt.Sprint(kind, " ", id, " ", m)] = func(t *testing.T) {
					a := c.newApp(t, kind, "app:2")
					generation := a.settled().GetGeneration()
					tr := newTrap(t, c.Admin.Host, transport)
					s := newSubject(t, a.target(programs.WriteKubeconfig(t, &rest.Config{Host: tr.URL})))
					require.Equal(t, "done", tr.killAndResume(s, s.propose(id), 1, m))
					require.Equal(t, generation+1, a.settled().GetGeneration())
					effects[id](t, a)
				}
			}
		}
	}
	together(t, tests)
}
