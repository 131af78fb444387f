package targets

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
)

func parse(t *testing.T, text string) Config {
	t.Helper()
	var c Config
	require.NoError(t, yaml.UnmarshalWithOptions([]byte(text), &c, yaml.Strict()), text)
	return c
}

func catalog(t *testing.T, text string) *runbook.Catalog {
	t.Helper()
	inventory, err := New(parse(t, text))
	require.NoError(t, err)
	return runbook.NewCatalog(inventory)
}

func propose(t *testing.T, c *runbook.Catalog, s runbook.Scope, service string, cause brief.Cause) runbook.Answer {
	return c.Propose(t.Context(), runbook.Request{Scope: s, Brief: &brief.Brief{Verdict: brief.Likely, Hypotheses: []brief.Hypothesis{{Service: service, Cause: cause}}}})
}

func TestEnvironmentsNeverMix(t *testing.T) {
	c := catalog(t, `
targets:
  - {service: plain, docker: {container: plain}}
  - {service: prod, environment: {name: prod}, docker: {container: prod}}
  - {service: eu, environment: {name: prod, cluster: eu}, kubernetes: {namespace: shop, deployment: eu}}
  - {service: lenient, kubernetes: {namespace: shop, deployment: lenient}}
  - {service: strict, environment: {namespace: shop}, kubernetes: {namespace: shop, deployment: strict}}`)
	for env, want := range map[telemetry.Environment]string{
		{}:                                "plain lenient",
		{Name: "prod"}:                    "prod",
		{Name: "staging"}:                 "",
		{Namespace: "shop"}:               "lenient strict",
		{Namespace: "other"}:              "",
		{Name: "prod", Cluster: "us"}:     "",
		{Name: "prod", Cluster: "eu"}:     "eu",
		{Name: "prod", Namespace: "shop"}: "",
		{Name: "prod", Cluster: "eu", Namespace: "shop"}:  "eu",
		{Name: "prod", Cluster: "eu", Namespace: "other"}: "",
	} {
		var got []string
		for _, e := range c.Allowed(runbook.Scope{Environment: env, Services: []string{"plain", "prod", "eu", "lenient", "strict"}}) {
			if e.Runbook == runbook.Restart {
				got = append(got, e.Service)
			}
		}
		require.Equal(t, want, strings.Join(got, " "), env)
	}
}

func TestTheConfigInARefusalAllowsTheFix(t *testing.T) {
	const odd = "no: #1 \"x\"\n- y"
	for _, scope := range []runbook.Scope{
		{Services: []string{"redis"}},
		{},
		{Services: []string{odd}, Environment: telemetry.Environment{Name: odd}},
		{Services: []string{"cart"}, Environment: telemetry.Environment{Name: "prod", Cluster: "eu", Namespace: "shop"}},
	} {
		_, text, found := strings.Cut(propose(t, catalog(t, "{}"), scope, "redis", brief.Load).Refusal, "\n\n")
		require.True(t, found)
		require.Len(t, catalog(t, text).Allowed(scope), len(runbook.BuiltIn), text)
		require.Positive(t, parse(t, text).Targets[0].Scale.MaxReplicas)
	}
	c := catalog(t, `targets: [{service: redis, for: [checkout], docker: {container: redis}}]`)
	require.Contains(t, propose(t, c, runbook.Scope{Services: []string{"cart"}}, "redis", brief.Crash).Refusal, `for: ["checkout", "cart"]`)
}

const flush = `
runbooks:
  - name: flush
    description: Empty the cache
    causes: [memory]
    params: {db: {type: int, max: 15}, async: {type: bool, default: true}}
    command: [redis-cli, -h, "{{service}}", -n, "{{db}}", "{{async}}"]
`

func TestOwnRunbookSharesTheTargetsLock(t *testing.T) {
	c := catalog(t, flush+`targets: [{service: redis, docker: {container: redis}, runbooks: [flush, restart-service], params: {db: 2}}]`)
	p := propose(t, c, runbook.Scope{Services: []string{"redis"}}, "redis", brief.Memory).Proposal
	require.Equal(t, "docker/redis", p.Target)
	require.Equal(t, `Empty the cache: run ["redis-cli" "-h" "redis" "-n" "2" "true"]`, p.Action)
}

func TestMistakesAreNamed(t *testing.T) {
	for targets, want := range map[string]string{
		`{docker: {container: a}}`:                                                   "targets[0] (no service): set service",
		`{service: agent99, docker: {container: a}}`:                                 "never acts on itself",
		`{service: a}`:                                                               "set docker or kubernetes",
		`{service: a, runbooks: [restart-service]}`:                                  "needs docker or kubernetes",
		`{service: a, docker: {container: a}, kubernetes: {}}`:                       "not both",
		`{service: a, docker: {}}`:                                                   "set one of docker.container and docker.compose",
		`{service: a, docker: {container: "a/../b"}}`:                                "docker.container",
		`{service: a, docker: {compose: {service: a}}}`:                              "both project and service",
		`{service: a, docker: {container: a, host: /docker.sock}}`:                   "docker.host",
		`{service: a, docker: {container: a}, runbooks: [restart]}`:                  "use restart-service",
		`{service: a, docker: {container: a}, runbooks: [scale]}`:                    "needs scale.max_replicas",
		`{service: a, docker: {container: a}, scale: {step: -1}}`:                    "cannot be negative",
		`{service: a, kubernetes: {deployment: a}}`:                                  "kubernetes.namespace",
		`{service: a, kubernetes: {namespace: b, deployment: deploy/a}}`:             "kubernetes.deployment",
		`{service: a, kubernetes: {namespace: b, deployment: a}, test_target: true}`: "test_target needs docker",
		`{service: a, runbooks: [flush]}`:                                            "set params.db",
		`{service: a, runbooks: [flush], params: {db: 16}}`:                          "above the maximum",
		`{service: a, runbooks: [flush], params: {db: 1, bd: 1}}`:                    "params.bd is not a parameter",

		`{service: a, kubernetes: {namespace: b, statefulset: a}, runbooks: [rollback]}`:                                   "Deployments only",
		`{service: a, kubernetes: {namespace: b, deployment: a}, environment: {namespace: c}}`:                             "only its own namespace",
		`{service: a, kubernetes: {namespace: b, deployment: a}}, {service: a, kubernetes: {namespace: c, deployment: a}}`: "targets[1] (a): an earlier target",
	} {
		require.ErrorContains(t, parse(t, flush+"targets: ["+targets+"]").Validate(), want, targets)
	}
}

func TestCheckSaysHowToFix(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	inventory, err := New(parse(t, `
runbooks: [{name: own, description: Own, causes: [disk], command: [`+missing+`]}]
targets:
  - {service: a, docker: {host: "unix://`+missing+`", container: a}}
  - {service: b, kubernetes: {kubeconfig: `+missing+`, namespace: b, deployment: b}}
  - {service: c, runbooks: [own]}`))
	require.NoError(t, err)
	statuses := inventory.Check(t.Context())
	for i, want := range []string{"check docker.host", "check kubernetes.kubeconfig", "give its full path"} {
		require.ErrorContains(t, statuses[i].Err, want)
	}
}
