package prometheus

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
)

// serviceLabels may name a service, the most telling first. exported_job is the job of a metric that
// was scraped from a collector.
func (s *Source) serviceLabels() []string {
	return withConfigured(s.cfg.Labels.Service, "service_name", "exported_job", "service", "app_kubernetes_io_name", "app", "job")
}

// naming returns the label that names the service of a series, and its value.
func (v *view) naming(labels model.Metric) (name, value string) {
	name, value = firstLabel(labels, v.byService...)
	// When the job is OpenTelemetry's own, the service and app labels describe the collector.
	job := label(labels, "job")
	if v.otelJobs[job] && name != v.cfg.Labels.Service && name != "service_name" && name != "exported_job" {
		return "job", job
	}
	return name, value
}

func (v *view) nameByLabels(labels model.Metric) string {
	name, value := v.naming(labels)
	if name == "job" || name == "exported_job" { // namespace/name
		return value[strings.Index(value, "/")+1:]
	}
	return value
}

// learnJobs reads target_info. A job is OpenTelemetry's own when its target_info has no service_name,
// which has then become the job. An SDK's own exporter is scraped under any job's name instead, and
// only target_info names the service.
func (v *view) learnJobs() {
	selfNamed := map[string]bool{}
	var joinable []string
	for _, g := range v.groups {
		job, service := label(g, "job"), label(g, "service_name")
		switch {
		case label(g, model.MetricNameLabel) != targetInfo:
			name, _ := firstLabel(g, v.cfg.Labels.Service, "service_name", "exported_job")
			selfNamed[job] = selfNamed[job] || name != ""
		case label(g, "exported_job") != "":
		case service == "" || service == job[strings.Index(job, "/")+1:]:
			v.otelJobs[job] = true
		case !strings.HasPrefix(service, "unknown_service"):
			joinable = append(joinable, job)
		}
	}
	v.joinedJobs = slices.DeleteFunc(distinct(joinable), func(job string) bool { return selfNamed[job] })
}

// owner is the service that a group describes. It is empty where only target_info can tell.
func (v *view) owner(g model.Metric) string {
	switch metric := label(g, model.MetricNameLabel); {
	case strings.HasPrefix(metric, graphPrefix):
		return label(g, "server")
	case metric != targetInfo && slices.Contains(v.joinedJobs, label(g, "job")):
		return ""
	}
	return v.nameByLabels(g)
}

// learnServices notes the services that report requests or target_info, and who serves each RPC service.
func (v *view) learnServices() {
	for _, g := range v.groups {
		metric, service := label(g, model.MetricNameLabel), v.owner(g)
		if service == "" || metric == "up" {
			continue
		}
		v.services[service] = true
		if rpc := label(g, "rpc_service"); rpc != "" && strings.HasPrefix(metric, "rpc_server_") {
			v.rpcServers[rpc] = service
		}
	}
}

var (
	peerNames = []string{"service_peer_name", "peer_service"}
	peerHosts = []string{"server_address", "net_peer_name"}
	peerKinds = []string{"db_system_name", "db_system"}
)

func peerLabels() []string {
	return slices.Concat(peerNames, peerHosts, peerKinds, []string{"rpc_service"})
}

// peer names the dependency that a client metric measured, or is empty when only its IP address is known.
func (v *view) peer(labels model.Metric) string {
	_, name := firstLabel(labels, peerNames...)
	_, host := firstLabel(labels, peerHosts...)
	_, kind := firstLabel(labels, peerKinds...)
	return cmp.Or(name, v.rpcServers[label(labels, "rpc_service")], v.serviceAt(host), kind)
}

// serviceAt shortens payment.shop.svc to payment, and leaves api.stripe.com whole.
func (v *view) serviceAt(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	host = strings.TrimSuffix(host, ".")
	if host == "localhost" || net.ParseIP(host) != nil {
		return ""
	}
	first, domain, _ := strings.Cut(host, ".")
	inCluster := slices.Contains(strings.Split(domain, "."), "svc")
	private := !strings.Contains(domain, ".") || strings.HasSuffix(domain, ".local") || strings.HasSuffix(domain, ".internal") || strings.HasSuffix(domain, ".consul")
	if inCluster || private && v.services[first] {
		return first
	}
	return host
}
