package prometheus

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/telemetry"
)

// A dimension is one part of an environment, and the labels that may state it.
type dimension struct {
	what, want string
	labels     []string
}

func (s *Source) dimensions(env telemetry.Environment) []dimension {
	build := func(what, want, configured string, usual ...string) dimension {
		d := dimension{what: what, want: want}
		for _, name := range withConfigured(configured, usual...) {
			// The service graph repeats each attribute for the two ends of a call.
			d.labels = append(d.labels, name, "client_"+name, "server_"+name)
		}
		return d
	}
	return []dimension{
		build("environment", env.Name, s.cfg.Labels.Environment, "deployment_environment_name", "deployment_environment", "environment", "env"),
		build("cluster", env.Cluster, s.cfg.Labels.Cluster, "k8s_cluster_name", "cluster"),
		build("namespace", env.Namespace, s.cfg.Labels.Namespace, "k8s_namespace_name", "exported_namespace", "namespace", "kubernetes_namespace", "service_namespace"),
	}
}

func withConfigured(configured string, usual ...string) []string {
	if configured == "" || slices.Contains(usual, configured) {
		return usual
	}
	return append([]string{configured}, usual...)
}

func (s *Source) environmentLabels() []string {
	var all []string
	for _, d := range s.dimensions(telemetry.Environment{}) {
		all = append(all, d.labels...)
	}
	return all
}

// wanted is true when any label agrees, as one that differs may describe the collector instead.
func (d dimension) wanted(labels model.Metric) bool {
	return slices.ContainsFunc(d.labels, func(name string) bool { return label(labels, name) == d.want })
}

func (d dimension) stated(labels model.Metric) string {
	_, value := firstLabel(labels, d.labels...)
	return value
}

// narrow confines the view to d. A series with no such label passes, since the label on an alert is
// often an external one that no series carries.
func (v *view) narrow(d dimension) {
	for _, name := range d.labels {
		allowed, seen := []string{d.want, ""}, false
		for _, g := range v.groups {
			seen = seen || label(g, name) != ""
			if value := label(g, name); !slices.Contains(allowed, value) && d.wanted(g) {
				allowed = append(allowed, value)
			}
		}
		if seen && v.absenceDiffers(d, name) {
			allowed = slices.DeleteFunc(allowed, func(value string) bool { return value == "" })
		}
		v.rules = append(v.rules, rule{label: name, values: allowed, seen: seen})
	}
}

// absenceDiffers is true when a service reports one metric both as the wanted environment and with
// none. The unlabelled copy is then another environment, typically the one that was there first.
func (v *view) absenceDiffers(d dimension, name string) bool {
	type key struct{ service, metric string }
	labelled, bare := map[key]bool{}, map[key]bool{}
	for _, g := range v.groups {
		k := key{v.nameByLabels(g), label(g, model.MetricNameLabel)}
		labelled[k] = labelled[k] || label(g, name) == d.want
		bare[k] = bare[k] || d.stated(g) == ""
		if k.service != "" && labelled[k] && bare[k] {
			return true
		}
	}
	return false
}

// narrowJobs excludes staging/payment when prod/payment is wanted: OpenTelemetry puts
// service.namespace in the job's name and nowhere else.
func (v *view) narrowJobs(env telemetry.Environment) {
	for _, name := range []string{"job", "exported_job"} {
		wanted := map[string]bool{}
		others := map[string]string{}
		for _, g := range v.groups {
			prefix, service, ok := strings.Cut(label(g, name), "/")
			switch {
			case !ok || prefix == "":
			case prefix == env.Namespace || prefix == env.Name:
				wanted[service] = true
			default:
				others[label(g, name)] = service
			}
		}
		maps.DeleteFunc(others, func(_, service string) bool { return !wanted[service] })
		if len(others) > 0 {
			v.rules = append(v.rules, rule{label: name, values: slices.Collect(maps.Keys(others)), exclude: true, seen: true})
		}
	}
}

// A rule limits a label to some values, or excludes them.
type rule struct {
	label   string
	values  []string
	exclude bool
	// seen is set when the survey met the label. Rules that cannot matter are left out of links.
	seen bool
}

func (r rule) admits(labels model.Metric) bool {
	return slices.Contains(r.values, label(labels, r.label)) != r.exclude
}

func (r rule) matcher() string {
	if r.exclude {
		return matcher(r.label, "!~", anyOf(r.values...))
	}
	return matcher(r.label, "=~", anyOf(r.values...))
}

// matchers select the environment among the metrics that the survey covered, or among any.
func (v *view) matchers(surveyed bool) string {
	var parts []string
	for _, r := range v.rules {
		graphOnly := strings.HasPrefix(r.label, "client_") || strings.HasPrefix(r.label, "server_")
		if r.seen || !surveyed && !graphOnly {
			parts = append(parts, r.matcher())
		}
	}
	return strings.Join(parts, ", ")
}

// dropForeignGroups removes what the rules reject, and notes how to find the instances that are
// rejected by their target_info alone, as are those that send to the OTLP receiver.
func (v *view) dropForeignGroups() {
	v.groups = slices.DeleteFunc(slices.Clone(v.groups), func(g model.Metric) bool {
		i := slices.IndexFunc(v.rules, func(r rule) bool { return !r.admits(g) })
		if i >= 0 && label(g, model.MetricNameLabel) == targetInfo && !v.rules[i].exclude {
			v.foreign = append(v.foreign, matcher(v.rules[i].label, "!~", anyOf(v.rules[i].values...)))
		}
		return i >= 0
	})
	v.foreign = distinct(v.foreign)
}

// mixed says where an alert that left a dimension unstated makes figures cover several of its values.
func (v *view) mixed(services []string) []string {
	var spots []string
	for _, d := range v.dimensions(v.env) {
		values := map[string][]string{}
		for _, g := range v.groups {
			if service, value := v.nameByLabels(g), d.stated(g); d.want == "" && value != "" && label(g, model.MetricNameLabel) != "up" {
				values[service] = append(values[service], value)
			}
		}
		for _, service := range services {
			if found := distinct(values[service]); len(found) > 1 {
				spots = append(spots, fmt.Sprintf("The alert names no %s, so the figures of %s add up %s. Keep that label in the alert's rule to tell them apart.",
					d.what, service, strings.Join(found, ", ")))
				break
			}
		}
	}
	return spots
}
