package prometheus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/telemetry"
)

// A split is a service that runs in several places, among which the alert does not choose.
type split struct {
	what   string
	places []string
	// summed is set when the places all state one environment, and so add up as replicas do.
	summed bool
}

func (s split) String() string {
	return fmt.Sprintf("more than one %s (%s)", s.what, strings.Join(s.places, ", "))
}

// placesOf returns the values of d in the view, for each service that has several. Jobs that scrape
// many things report up from everywhere, so up speaks only for the services in question.
func (v *view) placesOf(d dimension) map[string][]string {
	type key struct{ service, kind string }
	values := map[key][]string{}
	for _, g := range v.groups {
		service, metric := v.owner(g), label(g, model.MetricNameLabel)
		name, value := d.stated(g)
		// An unanswered call in the service graph is described by its client alone, which may run elsewhere.
		if strings.HasPrefix(metric, graphPrefix) && (value == "" || d.what != environmentDimension && strings.HasPrefix(name, "client_")) {
			continue
		}
		if d.what == namespaceDimension {
			value = cmp.Or(value, jobNamespace(g))
		}
		if service == "" || metric == "up" && !slices.Contains(v.focus, service) || d.want != "" && (value == "" || value == d.want) {
			continue
		}
		// Two metrics of one service may differ in cluster or namespace because a collector sent one.
		keys := []key{{service, metric}}
		if d.what == environmentDimension && value != "" {
			keys = append(keys, key{service, name})
		}
		for _, k := range keys {
			values[k] = append(values[k], cmp.Or(value, "none"))
		}
	}
	places := map[string][]string{}
	for k, found := range values {
		if found = distinct(found); len(found) > 1 {
			places[k.service] = distinct(append(found, places[k.service]...))
		}
	}
	return places
}

func jobNamespace(labels model.Metric) string {
	_, job := firstLabel(labels, "exported_job", "job")
	return job[:max(strings.Index(job, "/"), 0)]
}

// statedBy returns the values that the services give d.
func (v *view) statedBy(d dimension, services ...string) []string {
	var values []string
	for _, g := range v.groups {
		if _, value := d.stated(g); value != "" && slices.Contains(services, v.owner(g)) {
			values = append(values, value)
		}
	}
	return distinct(values)
}

// implied returns the only value of d under which the services in question run, if there is one.
func (v *view) implied(d dimension) string {
	values, places := v.statedBy(d, v.focus...), v.placesOf(d)
	if len(values) != 1 || slices.ContainsFunc(v.focus, func(service string) bool { return places[service] != nil }) {
		return ""
	}
	return values[0]
}

// learnSplits keeps the first dimension in which each service is split.
func (v *view) learnSplits(dimensions []dimension) {
	for i, d := range dimensions {
		for service, places := range v.placesOf(d) {
			if _, known := v.splits[service]; !known {
				v.splits[service] = split{d.what, places, i > 0 && len(v.statedBy(dimensions[0], service)) > 0}
			}
		}
	}
}

func (v *view) unreadable(service string) bool {
	s, ok := v.splits[service]
	return ok && !s.summed
}

// unclear is why nothing may be concluded of the services in question, if their figures would mix
// environments. A healthy one would hide the fault of another, or pass for its recovery.
func (v *view) unclear() error {
	own := v.cfg.Queries
	for _, service := range v.focus {
		if v.unreadable(service) {
			return fmt.Errorf("%s runs in %s, and the alert does not say which; give the alert's rule that label", service, v.splits[service])
		}
		for _, query := range []string{own.RequestRate, own.ErrorRatio, own.LatencyP50, own.LatencyP99} {
			if query != "" && v.elsewhere[service] && !strings.Contains(query, "$environment") {
				return fmt.Errorf("%s also runs outside the alert's environment; put $environment in each selector under prometheus.queries", service)
			}
		}
	}
	return nil
}

// separate drops from data the services whose figures mix environments, and says what was left out or added up.
func (v *view) separate(data *telemetry.Data) {
	data.Series = slices.DeleteFunc(data.Series, func(s telemetry.Series) bool { return v.unreadable(s.Service) })
	data.Changes = slices.DeleteFunc(data.Changes, func(c telemetry.Change) bool { return v.unreadable(c.Service) })
	data.Edges = slices.DeleteFunc(data.Edges, func(e telemetry.Edge) bool { return v.unreadable(e.Caller) })
	say := func(format string, services []string) {
		if len(services) > 0 {
			data.BlindSpots = append(data.BlindSpots, fmt.Sprintf(format, strings.Join(distinct(services), ", ")))
		}
	}
	var dropped, summed, outside []string
	for service := range v.splits {
		if v.unreadable(service) {
			dropped = append(dropped, service)
		} else if slices.Contains(v.focus, service) {
			summed = append(summed, service)
		}
	}
	for _, e := range data.Edges {
		if v.elsewhere[e.Callee] && !v.services[e.Callee] {
			outside = append(outside, e.Callee)
		}
	}
	if len(dropped) > 0 {
		first := slices.Min(dropped)
		data.BlindSpots = append(data.BlindSpots, fmt.Sprintf("Services that run in several places were not read (%d in all), as the alert does not say which is meant: %s runs in %s.",
			len(dropped), first, v.splits[first]))
	}
	say("The figures of %s add up several clusters or namespaces of one environment. Keep that label in the alert's rule to tell them apart.", summed)
	say("The metrics of %s lie outside the alert's environment, cluster or namespace, so only what callers measured was read.", outside)
}
