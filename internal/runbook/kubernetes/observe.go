package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
)

var pods = schema.GroupVersionResource{Version: "v1", Resource: "pods"}

type pod struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		NodeName string `json:"nodeName"`
	} `json:"spec"`
	Status struct {
		Phase                 string            `json:"phase"`
		InitContainerStatuses []containerStatus `json:"initContainerStatuses"`
		ContainerStatuses     []containerStatus `json:"containerStatuses"`
	} `json:"status"`
}

type containerStatus struct {
	Name         string         `json:"name"`
	RestartCount int            `json:"restartCount"`
	State        containerState `json:"state"`
	LastState    containerState `json:"lastState"`
}

type containerState struct {
	Waiting struct {
		Reason string `json:"reason"`
	} `json:"waiting"`
	Terminated struct {
		Reason     string      `json:"reason"`
		ExitCode   int         `json:"exitCode"`
		FinishedAt metav1.Time `json:"finishedAt"`
	} `json:"terminated"`
}

// Observe implements runbook.Target.
func (t *Target) Observe(ctx context.Context, r telemetry.Range) (runbook.Observation, error) {
	w, err := t.get(ctx)
	if err != nil {
		return runbook.Observation{}, err
	}
	var seen runbook.Observation
	members, podsErr := list[pod](ctx, t, pods, &w.Spec.Selector)
	if podsErr == nil {
		state := condition(w, members, r)
		state.Origin = t.origin("describe")
		seen.Workloads = []telemetry.Workload{state}
	}
	revisions, err := t.revisions(ctx, w)
	for _, change := range changes(w, revisions) {
		if !change.Time.Before(r.From) && !change.Time.After(r.To) {
			change.Origin = t.origin("rollout history")
			seen.Changes = append(seen.Changes, change)
		}
	}
	return seen, errors.Join(podsErr, err)
}

func (t *Target) origin(verb string) telemetry.Origin {
	return telemetry.Origin{Query: fmt.Sprintf("kubectl -n %s %s %s/%s", t.config.Namespace, verb, strings.ToLower(t.config.kind()), t.config.name())}
}

// worstLast orders conditions by how much they explain.
var worstLast = []telemetry.Condition{telemetry.Running, telemetry.Exited, telemetry.CrashLooping, telemetry.OOMKilled}

// condition is that of the worst container. A paused Deployment is not Paused: its pods run on.
func condition(w workload, members []pod, r telemetry.Range) telemetry.Workload {
	state := telemetry.Workload{Condition: telemetry.Running, Detail: w.rollout()}
	var nodes []string
	for _, p := range members {
		if p.DeletionTimestamp != nil || p.Status.Phase == "Failed" { // Leaving, or evicted and since replaced.
			continue
		}
		if p.Spec.NodeName != "" && !slices.Contains(nodes, p.Spec.NodeName) {
			nodes = append(nodes, p.Spec.NodeName)
		}
		for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
			if found, since, detail := c.condition(r); slices.Index(worstLast, found) > slices.Index(worstLast, state.Condition) {
				state = telemetry.Workload{Condition: found, Since: since, Host: p.Spec.NodeName,
					Detail: fmt.Sprintf("container %s of pod %s %s; %s", c.Name, p.Name, detail, w.rollout())}
			}
		}
	}
	if state.Condition == telemetry.Running && w.Status.AvailableReplicas == 0 {
		state.Condition = telemetry.Exited
	}
	if len(nodes) == 1 {
		state.Host = nodes[0]
	}
	return state
}

func (c containerStatus) condition(r telemetry.Range) (telemetry.Condition, time.Time, string) {
	ended, backingOff := c.State.Terminated, c.State.Waiting.Reason == "CrashLoopBackOff"
	if ended.FinishedAt.IsZero() {
		ended = c.LastState.Terminated
	}
	switch {
	case ended.Reason == "OOMKilled" && (backingOff || ended.FinishedAt.After(r.From)):
		return telemetry.OOMKilled, ended.FinishedAt.Time, "was killed for using too much memory"
	case backingOff:
		return telemetry.CrashLooping, time.Time{}, fmt.Sprintf("was restarted %d times, last with exit code %d", c.RestartCount, ended.ExitCode)
	case c.State.Terminated.ExitCode != 0:
		return telemetry.Exited, ended.FinishedAt.Time, fmt.Sprintf("ended with exit code %d", ended.ExitCode)
	}
	return telemetry.Running, time.Time{}, ""
}

// rollout says how many replicas serve, and whether a rollout is unfinished.
func (w workload) rollout() string {
	text := fmt.Sprintf("%d of %d replicas are available", w.Status.AvailableReplicas, w.Spec.Replicas)
	switch reason, _ := w.progress(); {
	case w.Spec.Paused:
		return text + ", and rollouts are paused"
	case reason == "ProgressDeadlineExceeded":
		return text + ", and the rollout has passed its deadline"
	case w.Status.ObservedGeneration < w.Generation || w.Status.UpdatedReplicas < w.Status.Replicas:
		return text + ", and a rollout is under way"
	}
	return text
}

func (w workload) progress() (reason string, at time.Time) {
	for _, c := range w.Status.Conditions {
		if c.Type == "Progressing" {
			return c.Reason, c.LastUpdateTime.Time
		}
	}
	return "", time.Time{}
}

// changes lists the rollouts, but for the first, any restart, and our own rollback.
func changes(w workload, revisions []revision) []telemetry.Change {
	var all []telemetry.Change
	for i := 1; i < len(revisions); i++ {
		before, r := revisions[i-1], revisions[i]
		change := telemetry.Change{Time: r.created, Kind: telemetry.ConfigChange,
			Description: fmt.Sprintf("revision %d changed the pod template and kept its images", r.number)}
		if r.created.IsZero() && i == len(revisions)-1 && r.version != w.Annotations[rollbackAnnotation] {
			_, change.Time = w.progress()
		}
		if r.version == before.version || change.Time.IsZero() {
			continue
		}
		if from, to := before.template.images(), r.template.images(); from != to {
			change.Kind, change.Description = telemetry.Deploy, fmt.Sprintf("revision %d changed the image from %s to %s", r.number, from, to)
		}
		all = append(all, change)
	}
	return all
}
