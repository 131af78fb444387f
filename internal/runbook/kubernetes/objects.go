package kubernetes

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/agent99/agent99/internal/runbook"
)

const (
	restartedAt        = "kubectl.kubernetes.io/restartedAt"
	revisionAnnotation = "deployment.kubernetes.io/revision"
	// proposalAnnotation is written with a restart or a rollback, and holds the proposal's hash.
	proposalAnnotation = "agent99/proposal"
	// rollbackAnnotation holds the version that we last rolled back to.
	rollbackAnnotation = "agent99/rolled-back-to"
)

// workload holds the fields that we read of a Deployment or a StatefulSet.
type workload struct {
	metav1.ObjectMeta `json:"metadata"`
	Kind              string `json:"kind"`
	Spec              struct {
		Replicas int                  `json:"replicas"`
		Paused   bool                 `json:"paused"`
		Selector metav1.LabelSelector `json:"selector"`
		Template template             `json:"template"`
		Strategy struct {
			Type string `json:"type"`
		} `json:"strategy"`
		UpdateStrategy struct {
			Type          string `json:"type"`
			RollingUpdate struct {
				Partition int `json:"partition"`
			} `json:"rollingUpdate"`
		} `json:"updateStrategy"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		Replicas           int   `json:"replicas"`
		UpdatedReplicas    int   `json:"updatedReplicas"`
		AvailableReplicas  int   `json:"availableReplicas"`
		Conditions         []struct {
			Type           string      `json:"type"`
			Reason         string      `json:"reason"`
			LastUpdateTime metav1.Time `json:"lastUpdateTime"`
		} `json:"conditions"`
	} `json:"status"`
}

// obstacle says why a runbook would have no effect. The API server takes such a change without a word.
func (w workload) obstacle(id runbook.ID) string {
	switch {
	case w.DeletionTimestamp != nil:
		return "is being deleted"
	case id == runbook.Scale:
		return ""
	case id == runbook.Rollback && w.Kind == "StatefulSet":
		return "cannot be rolled back; only a Deployment can"
	case w.Spec.Paused:
		return "is paused"
	case w.Spec.Replicas == 0:
		return "is scaled to zero"
	case w.Spec.UpdateStrategy.Type == "OnDelete" || w.Spec.UpdateStrategy.RollingUpdate.Partition > 0:
		return "has an update strategy that would not replace every pod"
	}
	return ""
}

// identity is the state that a runbook's plan assumes. An autoscaler that changes the number of
// replicas does not void a restart or a rollback.
func (w workload) identity(id runbook.ID) string {
	if id == runbook.Scale {
		return fmt.Sprintf("%s/generation %d", w.UID, w.Generation)
	}
	return fmt.Sprintf("%s/%s/%s/%s", w.UID, w.Annotations[revisionAnnotation], w.Spec.Template.digest(), w.Spec.Strategy.Type)
}

// shows reports whether p was applied to w.
func (w workload) shows(p runbook.Proposal) bool {
	if p.Runbook != runbook.Scale {
		return w.Annotations[proposalAnnotation] == p.Hash
	}
	// The scale subresource takes no annotation, but the API server records who last set the count.
	return w.Spec.Replicas == p.Params.ToReplicas && slices.ContainsFunc(w.ManagedFields, func(m metav1.ManagedFieldsEntry) bool {
		return m.Manager == manager && m.Subresource == "scale"
	})
}

// template is a pod template. It stays untyped so that a rollback keeps the fields that we do not know.
type template map[string]any

// without returns a copy that lacks a label or an annotation.
func (t template) without(section, key string) template {
	copied := runtime.DeepCopyJSON(t)
	unstructured.RemoveNestedField(copied, "metadata", section, key)
	if rest, _, _ := unstructured.NestedMap(copied, "metadata", section); len(rest) == 0 {
		unstructured.RemoveNestedField(copied, "metadata", section)
	}
	return copied
}

func (t template) digest() string {
	text, _ := json.Marshal(t) // It was decoded from JSON.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:6])
}

// version is the same for two templates that differ only by a restart.
func (t template) version() string { return t.without("annotations", restartedAt).digest() }

func (t template) images() string {
	var images []string
	for _, field := range []string{"containers", "initContainers"} {
		containers, _, _ := unstructured.NestedSlice(t, "spec", field)
		for _, c := range containers {
			if c, ok := c.(map[string]any); ok {
				images = append(images, fmt.Sprint(c["image"]))
			}
		}
	}
	return strings.Join(images, ", ")
}

func (t *Target) get(ctx context.Context) (workload, error) {
	var w workload
	client, err := t.cluster.connect()
	if err != nil {
		return w, err
	}
	object, err := client.Resource(t.config.resource()).Namespace(t.config.Namespace).Get(ctx, t.config.name(), metav1.GetOptions{})
	if err != nil {
		return w, fmt.Errorf("get %s: %w", t.config, err)
	}
	return w, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &w)
}

// list reads at most 500 objects of the target's namespace. With no selector it takes any.
func list[T any](ctx context.Context, t *Target, resource schema.GroupVersionResource, selector *metav1.LabelSelector) ([]T, error) {
	client, err := t.cluster.connect()
	if err != nil {
		return nil, err
	}
	options := metav1.ListOptions{Limit: 500}
	if selector != nil {
		options.LabelSelector = metav1.FormatLabelSelector(selector)
	}
	objects, err := client.Resource(resource).Namespace(t.config.Namespace).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", resource.Resource, err)
	}
	items := make([]T, len(objects.Items))
	for i, object := range objects.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &items[i]); err != nil {
			return nil, fmt.Errorf("read %s %s: %w", resource.Resource, object.GetName(), err)
		}
	}
	return items, nil
}
