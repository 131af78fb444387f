//go:build real || bench

package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/test/programs"
)

const (
	goodImage = "shop:1.0"
	badImage  = "shop:1.1"
	// patience bounds each wait. It is far above what any takes, so that a loaded machine fails none.
	patience = 2 * time.Minute
)

// A rig is one Docker engine, Prometheus and Alertmanager, shared by shops that differ by environment.
type rig struct {
	docker     *programs.Docker
	prometheus string
	started    time.Time
	shops      map[string]*shop
}

// startRig opens a shop for each environment.
func startRig(t testing.TB, environments ...string) *rig {
	programs.AgentBinary(t) // Compiling later would show in the shops' latency.
	binary := programs.BuildStatic(t, "./test/rig/shop")
	r := &rig{docker: programs.StartDocker(t), shops: map[string]*shop{}}
	r.docker.Image(t, goodImage, binary, "ENV SHOP_VERSION=1.0")
	r.docker.Image(t, badImage, binary, "ENV SHOP_VERSION=1.1", "ENV SHOP_BUG=1")
	for _, environment := range environments {
		r.shops[environment] = r.openShop(t, environment)
	}
	for _, s := range r.shops {
		s.sendCustomers(t)
	}
	alertmanager := programs.StartAlertmanager(t, r.alertmanagerConfig())
	r.prometheus = programs.StartPrometheus(t, programs.PrometheusOptions{Config: r.prometheusConfig(t, alertmanager)})
	r.started = time.Now()
	return r
}

func (r *rig) alertmanagerConfig() string {
	routes, receivers := "", ""
	for environment, s := range r.shops {
		routes += fmt.Sprintf("    - {receiver: %[1]s, matchers: [deployment_environment_name=%[1]s]}\n", environment)
		receivers += fmt.Sprintf("  - {name: %s, webhook_configs: [{url: 'http://%s/alerts/alertmanager', http_config: {authorization: {credentials: %s}}}]}\n",
			environment, s.agentAddr, programs.WebhookToken)
	}
	return `
route:
  receiver: nobody
  group_by: [alertname]
  group_wait: 1s
  group_interval: 1s
  routes:
` + routes + `
receivers:
  - name: nobody
` + receivers
}

// prometheusConfig names jobs as OpenTelemetry does, and loads the shipped rules with shorter windows.
func (r *rig) prometheusConfig(t testing.TB, alertmanager string) string {
	shipped, err := os.ReadFile(filepath.Join(programs.Root(), "deploy", "prometheus", "rules.yaml"))
	require.NoError(t, err)
	const steady = "\n        keep_firing_for: 10s" // Windows this short would otherwise flap.
	rules := strings.NewReplacer("[3m]", "[5s]", "for: 1m", "for: 3s"+steady, "for: 2m", "for: 4s"+steady).Replace(string(shipped))
	var config strings.Builder
	fmt.Fprintf(&config, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs:
`, programs.WriteFile(t, "rules.yaml", rules), alertmanager)
	for _, service := range services {
		fmt.Fprintf(&config, "  - job_name: shop/%s\n    static_configs:\n", service.name)
		for environment, s := range r.shops {
			fmt.Fprintf(&config, "      - {targets: [%q], labels: {deployment_environment_name: %s}}\n", s.addrs[service.name], environment)
		}
	}
	return config.String()
}
