package prometheus

import (
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/telemetry"
)

const (
	environmentDimension = "environment"
	namespaceDimension   = "namespace"
)

// A dimension is one part of an environment, and the labels that may state it, the most telling first.
type dimension struct {
	what, want string
	labels     []string
}

// dimensions returns the environment's name first.
func (s *Source) dimensions(env telemetry.Environment) []dimension {
	l := s.cfg.Labels
	return []dimension{
		{environmentDimension, env.Name, withConfigured(l.Environment, "deployment_environment_name", "deployment_environment", "environment", "env")},
		{"cluster", env.Cluster, withConfigured(l.Cluster, "k8s_cluster_name", "cluster")},
		{namespaceDimension, env.Namespace, withConfigured(l.Namespace, "k8s_namespace_name", "exported_namespace", "namespace", "kubernetes_namespace", "service_namespace")},
	}
}

// withConfigured puts the operator's label ahead of the usual ones.
func withConfigured(configured string, usual ...string) []string {
	if configured == "" {
		return usual
	}
	return append([]string{configured}, slices.DeleteFunc(usual, func(name string) bool { return name == configured })...)
}

// withEnds adds the copies of each label that the service graph has for the two ends of a call.
func withEnds(names ...string) []string {
	var all []string
	for _, name := range names {
		all = append(all, name, "server_"+name, "client_"+name)
	}
	return all
}

func (s *Source) environmentLabels() []string {
	var all []string
	for _, d := range s.dimensions(telemetry.Environment{}) {
		all = append(all, withEnds(d.labels...)...)
	}
	return all
}

func (d dimension) stated(labels model.Metric) (name, value string) {
	return firstLabel(labels, withEnds(d.labels...)...)
}

// wanted returns the groups on which some label has the wanted value, since one that differs may
// describe the collector instead. A more telling label that has that value elsewhere overrules it:
// env="prod" on a whole cluster does not make deployment_environment="staging" a part of prod.
func (d dimension) wanted(groups []model.Metric) []model.Metric {
	var wanted []model.Metric
	undecided := slices.Clone(groups)
	for _, name := range d.labels {
		ends := withEnds(name)
		agrees := func(g model.Metric) bool {
			return slices.ContainsFunc(ends, func(end string) bool { return label(g, end) == d.want })
		}
		if !slices.ContainsFunc(groups, agrees) {
			continue
		}
		undecided = slices.DeleteFunc(undecided, func(g model.Metric) bool {
			if agrees(g) {
				wanted = append(wanted, g)
			}
			_, value := firstLabel(g, ends...)
			return value != ""
		})
	}
	return wanted
}

// narrow confines the view to d. A series with no such label passes, since the label on an alert is
// often an external one that no series carries.
func (v *view) narrow(d dimension) {
	wanted := d.wanted(v.groups)
	for _, name := range withEnds(d.labels...) {
		allowed := []string{d.want}
		for _, g := range wanted {
			if value := label(g, name); value != "" && !slices.Contains(allowed, value) {
				allowed = append(allowed, value)
			}
		}
		seen := slices.ContainsFunc(v.groups, func(g model.Metric) bool { return label(g, name) != "" })
		if !seen || !v.absenceDiffers(d, name) {
			allowed = append(allowed, "")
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
		_, value := d.stated(g)
		bare[k] = bare[k] || value == ""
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
		if i >= 0 {
			v.elsewhere[v.owner(g)] = true
		}
		return i >= 0
	})
	v.foreign = distinct(v.foreign)
}
