//go:build real

package targets

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/runbook/kubernetes"
	"github.com/agent99/agent99/internal/runbook/targets"
	"github.com/agent99/agent99/test/programs"
)

// cluster is Kubernetes with the namespace shop, seen by its administrator.
type cluster struct {
	*programs.Kubernetes
	client *dynamic.DynamicClient
	names  atomic.Int64
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{Kubernetes: programs.StartKubernetes(t)}
	c.client = dynamic.NewForConfigOrDie(c.Admin)
	c.create(t, "", `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`)
	return c
}

func (c *cluster) resource(apiVersion, kind, namespace string) dynamic.ResourceInterface {
	version, _ := schema.ParseGroupVersion(apiVersion)
	return c.client.Resource(version.WithResource(strings.ToLower(kind) + "s")).Namespace(namespace)
}

func (c *cluster) create(t *testing.T, namespace, manifest string, subresources ...string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &object.Object))
	kind := object.GetKind()
	resource := c.resource(object.GetAPIVersion(), kind, namespace)
	if kind == "TokenRequest" {
		resource = c.resource("v1", "ServiceAccount", namespace)
	}
	created, err := resource.Create(t.Context(), object, metav1.CreateOptions{}, subresources...)
	require.NoError(t, err)
	return created
}

// app is a Deployment or a StatefulSet in shop.
type app struct {
	*cluster
	t          *testing.T
	kind, name string
}

// newApp creates two replicas of app:1, and then rolls out each of images.
func (c *cluster) newApp(t *testing.T, kind string, images ...string) app {
	a := app{c, t, kind, fmt.Sprintf("app%d", c.names.Add(1))}
	c.create(t, "shop", fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %[2]s}, spec: {replicas: 2, selector: {matchLabels: {app: %[2]s}},
		template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: "app:1"}]}}}}`, kind, a.name))
	a.settled()
	for _, image := range images {
		a.edit(`{"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "` + image + `", "env": [{"name": "NEW"}]}]}}}}`)
	}
	return a
}

func (a app) edit(patch string, subresources ...string) {
	_, err := a.resource("apps/v1", a.kind, "shop").Patch(a.t.Context(), a.name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	require.NoError(a.t, err)
	a.settled()
}

// settled returns the object once its controller has seen its latest change.
func (a app) settled() *unstructured.Unstructured {
	var object *unstructured.Unstructured
	programs.Await(a.t, patience, "the controller", func() bool {
		var err error
		object, err = a.resource("apps/v1", a.kind, "shop").Get(a.t.Context(), a.name, metav1.GetOptions{})
		require.NoError(a.t, err)
		observed, _, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
		return observed == object.GetGeneration()
	})
	return object
}

func (a app) replicas() int64 {
	n, _, _ := unstructured.NestedInt64(a.settled().Object, "spec", "replicas")
	return n
}

func (a app) container() map[string]any {
	containers, _, _ := unstructured.NestedSlice(a.settled().Object, "spec", "template", "spec", "containers")
	return containers[0].(map[string]any)
}

// owned lists the app's objects of a kind.
func (a app) owned(apiVersion, kind string) []unstructured.Unstructured {
	list, err := a.resource(apiVersion, kind, "shop").List(a.t.Context(), metav1.ListOptions{LabelSelector: "app=" + a.name})
	require.NoError(a.t, err)
	return list.Items
}

// templates counts the pod templates that the controller has rolled out.
func (a app) templates() int {
	a.settled()
	return len(a.owned("apps/v1", "ReplicaSet")) + len(a.owned("apps/v1", "ControllerRevision"))
}

func (a app) target(kubeconfig string) targets.Target {
	config := &kubernetes.Config{Kubeconfig: kubeconfig, Namespace: "shop", Deployment: a.name}
	if a.kind == "StatefulSet" {
		config.Deployment, config.StatefulSet = "", a.name
	}
	return targets.Target{Service: a.name, Kubernetes: config, Scale: runbook.Limits{MaxReplicas: 5}}
}

func (a app) subject() subject { return newSubject(a.t, a.target(a.Kubeconfig)) }
