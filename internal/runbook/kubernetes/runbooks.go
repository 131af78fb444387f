package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/agent99/agent99/internal/runbook"
)

var autoscalers = schema.GroupVersionResource{Group: "autoscaling", Version: "v1", Resource: "horizontalpodautoscalers"}

// String is how a plan pins a revision. The digest is of the exact template.
func (r revision) String() string {
	return fmt.Sprintf("%s (revision %d, template %s)", r.template.images(), r.number, r.template.digest())
}

// planRollback picks the last revision that differs by more than a restart, which `kubectl rollout undo` does not.
func (t *Target) planRollback(ctx context.Context, w workload) (runbook.Plan, error) {
	revisions, err := t.revisions(ctx, w)
	if err != nil {
		return runbook.Plan{}, err
	}
	first := func(version string) int {
		return slices.IndexFunc(revisions, func(r revision) bool { return r.version == version })
	}
	current := w.Spec.Template.version()
	for _, r := range slices.Backward(revisions) {
		if r.version == current {
			continue
		}
		if since := first(current); since >= 0 && since < first(r.version) {
			return runbook.Plan{}, runbook.Unsupported("it was already rolled back, and revision %d is the one that was taken away", r.number)
		}
		from := w.Spec.Template.images()
		action := fmt.Sprintf("Roll back %s from %s to revision %d, with %s", t.config, from, r.number, r.template.images())
		if from == r.template.images() {
			action = fmt.Sprintf("Roll back %s to the settings of revision %d, keeping %s", t.config, r.number, from)
		}
		return runbook.Plan{Action: action, Params: runbook.Params{FromVersion: from, ToVersion: r.String()}}, nil
	}
	return runbook.Plan{}, runbook.Unsupported("the cluster keeps no earlier version of %s", t.config)
}

type autoscaler struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ScaleTargetRef struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"scaleTargetRef"`
	} `json:"spec"`
}

func (t *Target) planScale(ctx context.Context, w workload) (runbook.Plan, error) {
	to, err := t.limits.Next(w.Spec.Replicas)
	if err != nil {
		return runbook.Plan{}, err
	}
	all, err := list[autoscaler](ctx, t, autoscalers, nil)
	if err != nil {
		return runbook.Plan{}, err
	}
	for _, a := range all {
		if ref := a.Spec.ScaleTargetRef; ref.Kind == w.Kind && ref.Name == w.Name {
			return runbook.Plan{}, runbook.Unsupported("HorizontalPodAutoscaler %s would undo it; raise that one's limits", a.Name)
		}
	}
	return runbook.Plan{
		Action: fmt.Sprintf("Scale %s from %d to %d replicas", t.config, w.Spec.Replicas, to),
		Params: runbook.Params{FromReplicas: w.Spec.Replicas, ToReplicas: to},
	}, nil
}

// patch is one request. Its resourceVersion makes the API server refuse it if the object has been written since.
type patch struct {
	kind         types.PatchType
	body         []byte
	subresources []string
}

type object = map[string]any

func (t *Target) patch(ctx context.Context, p runbook.Proposal, w workload) (patch, error) {
	switch p.Runbook {
	case runbook.Rollback:
		return t.rollbackPatch(ctx, p, w)
	case runbook.Scale:
		if err := t.limits.Allow(p.Params); err != nil {
			return patch{}, err
		}
		body, err := json.Marshal(object{"metadata": object{"resourceVersion": w.ResourceVersion}, "spec": object{"replicas": p.Params.ToReplicas}})
		return patch{types.MergePatchType, body, []string{"scale"}}, err
	}
	// The time is the proposal's, so that it is the same on every try.
	body, err := json.Marshal(object{
		"metadata": object{"resourceVersion": w.ResourceVersion, "annotations": object{proposalAnnotation: p.Hash}},
		"spec":     object{"template": object{"metadata": object{"annotations": object{restartedAt: p.ProposedAt.UTC().Format(time.RFC3339Nano)}}}},
	})
	return patch{kind: types.MergePatchType, body: body}, err
}

// rollbackPatch replaces the template, where a merge would keep the fields that the bad version added.
func (t *Target) rollbackPatch(ctx context.Context, p runbook.Proposal, w workload) (patch, error) {
	revisions, err := t.revisions(ctx, w)
	if err != nil {
		return patch{}, err
	}
	i := slices.IndexFunc(revisions, func(r revision) bool { return r.String() == p.Params.ToVersion })
	if i < 0 {
		return patch{}, runbook.Changed("the cluster no longer keeps %s", p.Params.ToVersion)
	}
	annotations := map[string]string{}
	maps.Copy(annotations, w.Annotations)
	annotations[proposalAnnotation], annotations[rollbackAnnotation] = p.Hash, revisions[i].version
	if annotations[causeAnnotation] = revisions[i].cause; revisions[i].cause == "" {
		delete(annotations, causeAnnotation)
	}
	body, err := json.Marshal([]object{
		{"op": "replace", "path": "/metadata/resourceVersion", "value": w.ResourceVersion},
		{"op": "add", "path": "/metadata/annotations", "value": annotations},
		{"op": "replace", "path": "/spec/template", "value": revisions[i].template},
	})
	return patch{kind: types.JSONPatchType, body: body}, err
}
