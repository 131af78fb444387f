//go:build real

package targets

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/test/programs"
)

func (c *cluster) helm(t *testing.T, release, values string) (string, error) {
	dir := t.TempDir()
	file := filepath.Join(dir, "values.yaml")
	require.NoError(t, os.WriteFile(file, []byte(values), 0o600))
	cmd := exec.Command(programs.Find(t, "helm"), "install", release, filepath.Join(programs.Root(), "deploy", "helm", "agent99"),
		"--kubeconfig", c.Kubeconfig, "--namespace", "ops", "--values", file)
	cmd.Env = []string{"HOME=" + dir}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// login returns the config of a service account in ops.
func (c *cluster) login(t *testing.T, account string) *rest.Config {
	request := c.create(t, "ops", `{apiVersion: authentication.k8s.io/v1, kind: TokenRequest, metadata: {name: `+account+`}}`, "token")
	config := rest.CopyConfig(c.Admin)
	config.BearerToken, _, _ = unstructured.NestedString(request.Object, "status", "token")
	return config
}

// rights asks the API server for all that an account may do in a namespace.
func (c *cluster) rights(t *testing.T, account, namespace string) []string {
	self := &cluster{client: dynamic.NewForConfigOrDie(c.login(t, account))}
	answer := self.create(t, "", `{apiVersion: authorization.k8s.io/v1, kind: SelfSubjectRulesReview, spec: {namespace: `+namespace+`}}`)
	var review struct {
		Status struct {
			ResourceRules []struct{ Verbs, Resources, ResourceNames []string }
		}
	}
	text, err := answer.MarshalJSON()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &review))
	require.NotEmpty(t, review.Status.ResourceRules, "every account may at least ask this question")
	var rights []string
	for _, rule := range review.Status.ResourceRules {
		for _, verb := range rule.Verbs {
			rights = append(rights, fmt.Sprint(verb, " ", rule.Resources, rule.ResourceNames))
		}
	}
	slices.Sort(rights)
	return slices.Compact(rights)
}

func testChart(t *testing.T, c *cluster) {
	c.create(t, "", `{apiVersion: v1, kind: Namespace, metadata: {name: ops, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	c.create(t, "ops", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: nobody}}`)
	web, db, watched := c.newApp(t, "Deployment", "app:2"), c.newApp(t, "StatefulSet"), c.newApp(t, "Deployment")
	out, err := c.helm(t, "agent99", fmt.Sprintf(`config: {targets: [
		{service: web, kubernetes: {namespace: shop, deployment: %s}, scale: {max_replicas: 5}},
		{service: db, kubernetes: {namespace: shop, statefulset: %s}, scale: {max_replicas: 5}},
		{service: watched, kubernetes: {namespace: shop, deployment: %s}, runbooks: []},
		{service: remote, kubernetes: {namespace: shop, deployment: remote, kubeconfig: /etc/remote}},
		{service: abroad, kubernetes: {namespace: shop, deployment: abroad, context: eu}},
		{service: cache, docker: {container: cache}}]}`, web.name, db.name, watched.name))
	require.NoError(t, err, out)
	kubeconfig := programs.WriteKubeconfig(t, c.login(t, "agent99"))
	awaitPods := func(t *testing.T, release string, n int) {
		programs.Await(t, patience, "the chart's pods", func() bool {
			pods, err := c.resource("v1", "Pod", "ops").List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/instance=" + release})
			return err == nil && len(pods.Items) == n
		})
	}

	t.Run("its pod passes the restricted security standard", func(t *testing.T) { awaitPods(t, "agent99", 1) })
	t.Run("its role allows each runbook", func(t *testing.T) {
		for a, ids := range map[app][]runbook.ID{web: {runbook.Restart, runbook.Rollback, runbook.Scale}, db: {runbook.Restart, runbook.Scale}} {
			s := newSubject(t, a.target(kubeconfig))
			programs.Await(t, patience, "the role", func() bool { return s.check().Err == nil })
			require.NotEmpty(t, s.observe().Workloads)
			for _, id := range ids {
				p := s.propose(id)
				require.NoError(t, s.run(p))
				require.Equal(t, runbook.Done, s.happened(p))
				a.settled()
			}
		}
	})
	t.Run("and nothing more", func(t *testing.T) {
		everyone := c.rights(t, "nobody", "shop")
		require.ElementsMatch(t, append([]string{
			"list [pods] []", "list [replicasets] []", "list [controllerrevisions] []", "list [horizontalpodautoscalers] []",
			"get [deployments] [" + web.name + "]", "patch [deployments] [" + web.name + "]", "patch [deployments/scale] [" + web.name + "]",
			"get [statefulsets] [" + db.name + "]", "patch [statefulsets] [" + db.name + "]", "patch [statefulsets/scale] [" + db.name + "]",
			"get [deployments] [" + watched.name + "]",
		}, everyone...), c.rights(t, "agent99", "shop"))
		for _, namespace := range []string{"ops", "default", "kube-system"} {
			require.Equal(t, c.rights(t, "nobody", namespace), c.rights(t, "agent99", namespace))
		}
		s := newSubject(t, watched.target(kubeconfig))
		require.ErrorContains(t, s.check().Err, "may not patch deployments or patch deployments/scale")
		require.ErrorIs(t, s.run(s.propose(runbook.Restart)), runbook.ErrFailed)
	})
	t.Run("several replicas need PostgreSQL", func(t *testing.T) {
		out, err := c.helm(t, "pair", "replicas: 2")
		require.Error(t, err)
		require.Contains(t, out, "cannot share SQLite")
		out, err = c.helm(t, "pair", "{replicas: 2, postgres: true, existingSecret: agent99}")
		require.NoError(t, err, out)
		awaitPods(t, "pair", 2)
	})
}
