package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/agent99/agent99/internal/runbook"
)

var accessReviews = schema.GroupVersionResource{Group: "authorization.k8s.io", Version: "v1", Resource: "selfsubjectaccessreviews"}

const grantHint = "grant it in a Role, as the Helm chart does"

// right is what the API server must allow.
type right struct {
	verb              string
	resource          schema.GroupVersionResource
	subresource, name string
}

func (r right) String() string {
	return strings.TrimSuffix(r.verb+" "+r.resource.Resource+"/"+r.subresource, "/")
}

func (t *Target) needs() []right {
	needs := []right{{verb: "list", resource: pods}, {verb: "list", resource: apps(t.config.records())}}
	if slices.Contains(t.allowed, runbook.Restart) || slices.Contains(t.allowed, runbook.Rollback) {
		needs = append(needs, right{"patch", t.config.resource(), "", t.config.name()})
	}
	if slices.Contains(t.allowed, runbook.Scale) {
		needs = append(needs, right{"patch", t.config.resource(), "scale", t.config.name()}, right{verb: "list", resource: autoscalers})
	}
	return needs
}

// Check reads the workload and asks whether its runbooks would be allowed. It describes the target, or says how to fix it.
func (t *Target) Check(ctx context.Context) (string, error) {
	w, err := t.get(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return "", fmt.Errorf("%w; compare the name with `kubectl -n %s get %s`", err, t.config.Namespace, t.config.resource().Resource)
	case apierrors.IsForbidden(err):
		return "", fmt.Errorf("%w; %s", err, grantHint)
	case err != nil:
		return "", fmt.Errorf("%w; check kubernetes.kubeconfig and kubernetes.context", err)
	}
	var missing []string
	for _, r := range t.needs() {
		allowed, err := t.may(ctx, r)
		if err != nil {
			return "", fmt.Errorf("ask whether Agent 99 may %s: %w", r, err)
		}
		if !allowed {
			missing = append(missing, r.String())
		}
	}
	if len(missing) > 0 {
		return "", fmt.Errorf("in namespace %s, Agent 99 may not %s; %s", t.config.Namespace, strings.Join(missing, " or "), grantHint)
	}
	return fmt.Sprintf("%s: %s", t.config, w.rollout()), nil
}

func (t *Target) may(ctx context.Context, r right) (bool, error) {
	client, err := t.cluster.connect()
	if err != nil {
		return false, err
	}
	review, err := client.Resource(accessReviews).Create(ctx, &unstructured.Unstructured{Object: object{
		"apiVersion": accessReviews.GroupVersion().String(), "kind": "SelfSubjectAccessReview",
		"spec": object{"resourceAttributes": object{
			"namespace": t.config.Namespace, "verb": r.verb, "group": r.resource.Group, "resource": r.resource.Resource, "subresource": r.subresource, "name": r.name,
		}},
	}}, metav1.CreateOptions{})
	if err != nil {
		return false, err
	}
	allowed, _, err := unstructured.NestedBool(review.Object, "status", "allowed")
	return allowed, err
}
