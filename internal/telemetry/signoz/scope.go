package signoz

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

const (
	// censusSpan is the least that a census looks back, so that it still knows a service that has died.
	censusSpan = time.Hour
	// censusLife is how long a census stands for the calls that follow it.
	censusLife = 15 * time.Minute
	// dominance is how many times the spans of any other environment one must have, to be taken
	// for that of an alert which names none.
	dominance = 3
)

// dimension is one part of an environment, with the resource attributes that state it.
type dimension struct {
	name string
	keys []string
	// column is its name in SigNoz's table of dependencies.
	column string
}

var dimensions = [...]dimension{
	{"environment", []string{"deployment.environment.name", "deployment.environment"}, "deployment_environment"},
	{"cluster", []string{"k8s.cluster.name"}, "k8s_cluster_name"},
	{"namespace", []string{"k8s.namespace.name"}, "k8s_namespace_name"},
}

// placement says that a service sent spans from a place. An unstated dimension is empty.
type placement struct {
	service string
	place   [len(dimensions)]string
	oldName string
	spans   float64
}

// census says where every service ran.
type census struct {
	over       telemetry.Range
	placements []placement
}

func (s *Source) takeCensus(ctx context.Context, r telemetry.Range) (*census, error) {
	r.From = r.To.Add(-max(censusSpan, r.To.Sub(r.From)))
	groups := []string{"service.name"}
	for _, d := range dimensions {
		groups = append(groups, d.keys...)
	}
	placements, err := table(ctx, s, r, spanQuery("", groups, "count()"), func(p *placement) []any {
		return []any{&p.service, &p.place[0], &p.oldName, &p.place[1], &p.place[2], &p.spans}
	})
	if err != nil {
		return nil, err
	}
	for i, p := range placements {
		placements[i].place[0] = cmp.Or(p.place[0], p.oldName)
	}
	c := &census{over: r, placements: placements}
	s.census.Store(c)
	return c, nil
}

// recentCensus returns the last census if it stands for r, or else nil.
func (s *Source) recentCensus(r telemetry.Range) *census {
	if c := s.census.Load(); c != nil && r.To.Sub(c.over.To).Abs() < censusLife {
		return c
	}
	return nil
}

// scope selects the telemetry of one environment.
type scope struct {
	// focus are the services asked about, and services all that sent spans from within the scope.
	focus, services []string
	limits          []limit
	// spanRate is spans a second.
	spanRate   float64
	blindSpots []string
	// unclear is why nothing may be concluded of the focus, if its environment cannot be told.
	unclear error
}

// limit keeps what states value for a dimension. It also keeps what states nothing, since many
// services never do, except from the strict ones: they run in several places, so it could be any.
// With no value it keeps only what states nothing.
type limit struct {
	dimension
	value  string
	strict []string
}

// scope resolves an alert's environment against where services really run.
func (c *census) scope(env telemetry.Environment, focus []string) scope {
	sc := scope{focus: focus}
	placements := slices.DeleteFunc(slices.Clone(c.placements), func(p placement) bool {
		return !telemetry.Concerns(sc.focus, p.service)
	})
	if len(c.placements) >= maxGroups {
		sc.blindSpots = []string{fmt.Sprintf("Only the %d busiest places where a service runs were read, so quieter services may mix environments.", maxGroups)}
	}
	if sc.onlySelf() {
		sc.blindSpots = append(sc.blindSpots, "Only Agent 99's own telemetry was read, since the alert is about it.")
	}
	if env.Name == "" {
		placements = sc.narrowToBusiest(placements)
	}
	for i, value := range []string{env.Name, env.Cluster, env.Namespace} {
		if value != "" {
			placements = sc.narrow(placements, i, value)
		}
	}
	sc.noteSplits(placements)
	for _, p := range placements {
		sc.services = append(sc.services, p.service)
		sc.spanRate += p.spans / c.over.To.Sub(c.over.From).Seconds()
	}
	sc.services = sorted(sc.services)
	return sc
}

// hidesSelf and onlySelf are telemetry.Concerns as filters, so that what would be dropped takes up no rows.
func (sc scope) hidesSelf() bool { return !telemetry.Concerns(sc.focus, telemetry.OwnService) }

func (sc scope) onlySelf() bool { return slices.Equal(sc.focus, []string{telemetry.OwnService}) }

// narrow adds a limit and returns the placements within it.
func (sc *scope) narrow(placements []placement, dim int, value string) []placement {
	l := limit{dimension: dimensions[dim], value: value}
	here := servicesIn(placements, dim, value)
	var kept []placement
	var assumed, others []string
	for _, p := range placements {
		switch stated := p.place[dim]; {
		case stated == value:
			kept = append(kept, p)
		case value == "":
		case here[p.service]:
			l.strict = append(l.strict, p.service)
		case stated == "":
			kept, assumed = append(kept, p), append(assumed, p.service)
		default:
			others = append(others, stated)
		}
	}
	if len(assumed) > 0 {
		sc.blindSpots = append(sc.blindSpots, fmt.Sprintf("Spans of %s state no %s, and were taken to be from %s.", some(sorted(assumed)), l.name, value))
	}
	if len(here) == 0 && len(others) > 0 {
		sc.blindSpots = append(sc.blindSpots, fmt.Sprintf("No span in SigNoz states the %s %s; those from %s were not read.", l.name, value, some(sorted(others))))
	}
	l.strict = sorted(l.strict)
	sc.limits = append(sc.limits, l)
	return kept
}

func servicesIn(placements []placement, dim int, value string) map[string]bool {
	services := map[string]bool{}
	for _, p := range placements {
		if p.place[dim] == value {
			services[p.service] = true
		}
	}
	return services
}

// filter writes the scope for the query builder, for the given services or else all.
func (sc scope) filter(services ...string) string {
	if sc.onlySelf() {
		services = sc.focus
	}
	var terms []string
	switch {
	case len(services) > 0:
		terms = append(terms, "service.name IN "+list(filterString, services))
	case sc.hidesSelf():
		terms = append(terms, "service.name != "+filterString(telemetry.OwnService))
	}
	for _, l := range sc.limits {
		var stated, unstated []string
		for _, key := range l.keys {
			stated = append(stated, "resource."+key+" = "+filterString(l.value))
			unstated = append(unstated, "resource."+key+" NOT EXISTS")
		}
		strict := slices.DeleteFunc(slices.Clone(l.strict), func(s string) bool { return len(services) > 0 && !slices.Contains(services, s) })
		if len(strict) > 0 {
			unstated = append(unstated, "service.name NOT IN "+list(filterString, strict))
		}
		if l.value == "" {
			stated = nil
		}
		if len(services) == 0 || len(strict) < len(services) {
			stated = append(stated, "("+and(unstated...)+")")
		}
		terms = append(terms, "("+strings.Join(stated, " OR ")+")")
	}
	return and(terms...)
}

// EnvironmentFilter is a builder filter for services other than Agent 99 that state the named
// environment or none. With no name it keeps every environment.
func EnvironmentFilter(name string) string {
	if name == "" {
		return scope{}.filter()
	}
	return scope{limits: []limit{{dimension: dimensions[0], value: name}}}.filter()
}

// serviceKeys name a service. Collectors that watch containers know only the later ones.
var serviceKeys = []string{"service.name", "k8s.deployment.name", "k8s.statefulset.name", "k8s.daemonset.name", "container.name"}

// firstOf writes SQL for the first of keys that has a value. lookup is a format that reads one.
func firstOf(lookup string, keys ...string) string {
	values := make([]string, len(keys))
	for i, key := range keys {
		values[i] = fmt.Sprintf(lookup, key)
	}
	return "arrayFirst(v -> v != '', [" + strings.Join(values, ", ") + "])"
}

// label reads the JSON column in which SigNoz describes each resource and each metric series.
const label = "JSONExtractString(labels, '%s')"

// sql writes the scope as a condition on the labels column, for the given services or else all.
func (sc scope) sql(services ...string) string {
	if sc.onlySelf() {
		services = sc.focus
	}
	service := firstOf(label, serviceKeys...)
	terms := []string{service + " != ''"}
	switch {
	case len(services) > 0:
		terms[0] = service + " IN " + list(sqlString, services)
	case sc.hidesSelf():
		terms[0] = service + " NOT IN " + list(sqlString, []string{"", telemetry.OwnService})
	}
	for _, l := range sc.limits {
		terms = append(terms, fmt.Sprintf("(%[1]s = %[2]s OR (%[1]s = '' AND NOT has(%[3]s, %[4]s)))",
			firstOf(label, l.keys...), sqlString(l.value), list(sqlString, l.strict), service))
	}
	return and(terms...)
}

func and(terms ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(terms), func(t string) bool { return t == "" }), " AND ")
}

// sorted orders names in place and drops repeats.
func sorted(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// some lists the first few names for a sentence.
func some(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
