// Package kubernetes runs the built-in runbooks on a Deployment or a StatefulSet.
package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/agent99/agent99/internal/runbook"
)

// manager is our name in an object's managed fields, and in the API server's audit log.
const manager = "agent99"

// Config names a Deployment or a StatefulSet.
type Config struct {
	// Kubeconfig is a path. Empty means kubectl's own, or the pod's service account.
	Kubeconfig  string `yaml:"kubeconfig"`
	Context     string `yaml:"context"`
	Namespace   string `yaml:"namespace"`
	Deployment  string `yaml:"deployment"`
	StatefulSet string `yaml:"statefulset"`
}

// Validate names the key that is wrong.
func (c Config) Validate() error {
	switch {
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return fmt.Errorf("kubernetes.namespace is %q; write the workload's namespace, such as default", c.Namespace)
	case (c.Deployment == "") == (c.StatefulSet == ""):
		return errors.New("set one of kubernetes.deployment and kubernetes.statefulset")
	case len(validation.IsDNS1123Subdomain(c.name())) > 0:
		return fmt.Errorf("kubernetes.%s is %q; write its name alone, as `kubectl get` shows it", strings.ToLower(c.kind()), c.name())
	}
	return nil
}

func (c Config) name() string { return cmp.Or(c.Deployment, c.StatefulSet) }

func (c Config) kind() string {
	if c.Deployment != "" {
		return "Deployment"
	}
	return "StatefulSet"
}

func (c Config) resource() schema.GroupVersionResource { return apps(strings.ToLower(c.kind()) + "s") }

func apps(resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: resource}
}

// String names the workload as an approver reads it: "Deployment shop/cart".
func (c Config) String() string {
	text := c.kind() + " " + c.Namespace + "/" + c.name()
	if c.Context != "" {
		text += " in context " + c.Context
	}
	return text
}

// Key identifies the workload, as in "kubernetes/shop/deployment/cart".
func (c Config) Key() string {
	key := "kubernetes/" + c.Namespace + "/" + strings.ToLower(c.kind()) + "/" + c.name()
	if cluster := cmp.Or(c.Context, c.Kubeconfig); cluster != "" {
		key += "@" + cluster
	}
	return key
}

// cluster is a connection that targets share. It reads its kubeconfig on first use, so that a
// missing file costs a blind spot and not the start of the agent.
type cluster struct {
	kubeconfig, context string
	mu                  sync.Mutex
	client              *dynamic.DynamicClient
}

func (c *cluster) connect() (*dynamic.DynamicClient, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		return c.client, nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.context}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	// The API server's priority and fairness paces us. A limit here would turn a storm's observations
	// into blind spots, and make an approved fix queue behind them.
	config.QPS = -1
	config.UserAgent, config.WarningHandler = manager, rest.NoWarnings{}
	c.client, err = dynamic.NewForConfig(config)
	return c.client, err
}

// Clusters makes targets that share one connection for each cluster. The zero value is ready to use.
type Clusters struct {
	known []*cluster
}

// Target returns the target that c names. It makes no call. Check asks for the rights that allowed needs.
func (cs *Clusters) Target(c Config, limits runbook.Limits, allowed []runbook.ID) *Target {
	t := &Target{config: c, limits: limits, allowed: allowed}
	for _, known := range cs.known {
		if known.kubeconfig == c.Kubeconfig && known.context == c.Context {
			t.cluster = known
			return t
		}
	}
	t.cluster = &cluster{kubeconfig: c.Kubeconfig, context: c.Context}
	cs.known = append(cs.known, t.cluster)
	return t
}

// Target is a Deployment or a StatefulSet.
type Target struct {
	cluster *cluster
	config  Config
	limits  runbook.Limits
	allowed []runbook.ID
}

// Plan implements runbook.Target.
func (t *Target) Plan(ctx context.Context, id runbook.ID) (runbook.Plan, error) {
	w, err := t.get(ctx)
	if err != nil {
		return runbook.Plan{}, err
	}
	if obstacle := w.obstacle(id); obstacle != "" {
		return runbook.Plan{}, runbook.Unsupported("%s %s", t.config, obstacle)
	}
	var plan runbook.Plan
	switch id {
	case runbook.Restart:
		plan.Action = "Restart " + t.config.String()
	case runbook.Rollback:
		plan, err = t.planRollback(ctx, w)
	case runbook.Scale:
		plan, err = t.planScale(ctx, w)
	default:
		err = runbook.ErrUnsupported
	}
	switch {
	case id != runbook.Scale && w.Spec.Strategy.Type == "Recreate":
		plan.Action += " (its strategy is Recreate, so every pod stops before a new one starts)"
	case id == runbook.Restart:
		plan.Action += " with a rolling update"
	}
	plan.Target, plan.Params.Identity = t.config.Key(), w.identity(id)
	return plan, err
}

// Run implements runbook.Target. It returns once the API server has taken the change; whether the
// rollout helps is for verification to say.
func (t *Target) Run(ctx context.Context, p runbook.Proposal, begin func(context.Context) error) error {
	begin = once(begin)
	var err error
	for range 10 { // A controller that writes the status between our read and our write causes a conflict.
		if err = t.apply(ctx, p, begin); !apierrors.IsConflict(err) {
			break
		}
	}
	return err
}

func once(begin func(context.Context) error) func(context.Context) error {
	begun := false
	return func(ctx context.Context) error {
		if begun {
			return nil
		}
		begun = true
		return begin(ctx)
	}
}

// apply makes one write, which holds the version that it read. So of two requests for the same
// proposal, however late one of them arrives, only one can change anything.
func (t *Target) apply(ctx context.Context, p runbook.Proposal, begin func(context.Context) error) error {
	if p.Target != t.config.Key() {
		return runbook.Changed("it was for %s, and the config now names %s", p.Target, t.config.Key())
	}
	w, err := t.get(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return runbook.Changed("%s was deleted", t.config)
	case err != nil:
		return err
	case w.shows(p):
		return begin(ctx) // The request of an earlier try has arrived since.
	case w.obstacle(p.Runbook) != "":
		return runbook.Changed("%s %s", t.config, w.obstacle(p.Runbook))
	case w.identity(p.Runbook) != p.Params.Identity:
		return runbook.Changed("someone has edited, restarted or replaced %s", t.config)
	}
	change, err := t.patch(ctx, p, w)
	if err != nil {
		return err
	}
	client, err := t.cluster.connect()
	if err != nil {
		return err
	}
	if err := begin(ctx); err != nil {
		return err
	}
	_, err = client.Resource(t.config.resource()).Namespace(t.config.Namespace).
		Patch(ctx, t.config.name(), change.kind, change.body, metav1.PatchOptions{FieldManager: manager}, change.subresources...)
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsNotFound(err):
		return runbook.Failed("patch %s: %w", t.config, err)
	}
	return fmt.Errorf("patch %s: %w", t.config, err)
}

// Happened implements runbook.Target. It need not wait for a request that is still under way, since a second one is harmless.
func (t *Target) Happened(ctx context.Context, p runbook.Proposal) (runbook.Finding, error) {
	w, err := t.get(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return runbook.CannotTell, nil
	case err != nil:
		return runbook.CannotTell, err
	case w.shows(p):
		return runbook.Done, nil
	case w.identity(p.Runbook) == p.Params.Identity:
		return runbook.NotDone, nil
	}
	return runbook.CannotTell, nil
}
