package alert

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/telemetry"
)

// Config says how to read alerts.
type Config struct {
	// ServiceLabels are tried, in order, before the usual labels that name a service.
	ServiceLabels []string `yaml:"service_labels"`
}

func (c Config) service(labels map[string]text) string {
	name := cmp.Or(
		firstOf(labels, c.ServiceLabels...),
		firstOf(labels, "service.name", "service_name", "k8s.deployment.name", "k8s_deployment_name", "deployment", "statefulset", "daemonset"),
	)
	switch job := string(labels["job"]); {
	case job == "kube-state-metrics" || job == "kubelet" || job == "cadvisor":
		// On alerts from these exporters, service and job name the exporter and not the workload.
		return cmp.Or(name, firstOf(labels, "container_label_com_docker_compose_service", "container", "name"))
	case job == "node" || hasPrefix(job, "node-exporter", "node_exporter", "blackbox", "kubernetes-"):
		// These jobs scrape many things that have nothing to do with each other.
		if service := firstOf(labels, "service"); !strings.Contains(service, "exporter") {
			name = cmp.Or(name, service)
		}
		return cmp.Or(name, firstOf(labels, "app_kubernetes_io_name", "app", "instance"))
	}
	// OpenTelemetry writes job as namespace/service.
	job := firstOf(labels, "exported_job", "service", "app.kubernetes.io/name", "app_kubernetes_io_name", "app", "job")
	return cmp.Or(name, job[strings.LastIndex(job, "/")+1:])
}

func environment(labels map[string]text) telemetry.Environment {
	return telemetry.Environment{
		Name: firstOf(labels, "deployment.environment.name", "deployment_environment_name",
			"deployment.environment", "deployment_environment", "environment", "env"),
		Cluster:   firstOf(labels, "k8s.cluster.name", "k8s_cluster_name", "cluster"),
		Namespace: firstOf(labels, "k8s.namespace.name", "k8s_namespace_name", "exported_namespace", "namespace", "kubernetes_namespace"),
	}
}

// severity prefers SigNoz's tier, which a rule's own severity label hides.
func severity(labels map[string]text) Severity {
	for _, name := range []string{"threshold.name", "severity", "priority"} {
		switch strings.ToLower(string(labels[name])) {
		case "critical", "page", "error", "fatal", "emergency", "high", "p0", "p1", "sev1":
			return Critical
		case "warning", "warn", "medium", "p2", "p3":
			return Warning
		case "info", "none", "low", "p4", "p5":
			return Info
		}
	}
	return Warning
}

func firstOf(labels map[string]text, names ...string) string {
	for _, name := range names {
		if value := labels[name]; value != "" {
			return tidy(value, maxName)
		}
	}
	return ""
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
