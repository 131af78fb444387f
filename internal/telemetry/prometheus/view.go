package prometheus

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/telemetry"
)

// usualPoints is enough to place an onset, and far under the 11,000 that Prometheus allows.
const usualPoints = 720

// A view writes the queries for one environment and one grid, and names what they return.
type view struct {
	*Source
	surveyed *survey
	// focus are the services in question.
	focus []string
	grid  grid
	// exact is the range that a view for Health totals.
	exact time.Duration

	// groups are those of the survey that lie in the environment.
	groups []model.Metric
	rules  []rule
	// foreign are matchers that find the target_info of instances in other environments.
	foreign []string
	// elsewhere holds the services that have groups outside the environment.
	elsewhere map[string]bool
	splits    map[string]split

	byService []string
	otelJobs  map[string]bool
	// joinedJobs hold services that only target_info names.
	joinedJobs []string
	services   map[string]bool
	rpcServers map[string]string
}

func (s *Source) newView(sv *survey, env telemetry.Environment, focus ...string) *view {
	v := &view{
		Source: s, surveyed: sv, focus: focus, groups: sv.groups, byService: s.serviceLabels(),
		elsewhere: map[string]bool{}, splits: map[string]split{},
		otelJobs: map[string]bool{}, services: map[string]bool{}, rpcServers: map[string]string{},
	}
	v.learnJobs()
	dimensions := s.dimensions(env)
	if env.Name == "" {
		dimensions[0].want = v.implied(dimensions[0])
	}
	for _, d := range dimensions {
		if d.want != "" {
			v.narrow(d)
		}
	}
	v.narrowJobs(env)
	v.dropForeignGroups()
	v.learnServices()
	v.learnSplits(dimensions)
	return v
}

// along sets the view to follow r at the finest step that has something new to show.
func (v *view) along(r telemetry.Range) *view {
	span, sv := r.To.Sub(r.From), v.surveyed
	if sv.history > 0 && sv.history < sv.span {
		span = min(span, r.To.Sub(sv.end)+sv.history)
	}
	v.grid = gridOver(r.To, span, max(v.usualInterval(), (span/usualPoints).Round(time.Second)))
	return v
}

// across sets the view to total r in one figure.
func (v *view) across(r telemetry.Range) *view {
	v.grid, v.exact = instant(r.To), r.To.Sub(r.From).Truncate(time.Millisecond)
	return v
}

// interval is the time between the samples of metric.
func (v *view) interval(metric string) time.Duration {
	if known := cmp.Or(v.cfg.ScrapeInterval, v.surveyed.interval(metric)); known > 0 {
		return known
	}
	return v.usualInterval()
}

// usualInterval is that of the most often sampled request metric, or else of scrapes.
func (v *view) usualInterval() time.Duration {
	var fastest time.Duration
	for _, f := range v.families {
		if d := cmp.Or(v.surveyed.interval(f.count()), v.surveyed.interval(f.histogram)); d > 0 && (fastest == 0 || d < fastest) {
			fastest = d
		}
	}
	return cmp.Or(v.cfg.ScrapeInterval, fastest, v.surveyed.interval("up"), assumedInterval)
}

// window is the range of a rate. Along a grid it survives one missed scrape and skips no sample. A
// total is widened only when it could hold under two samples, from which no rate can be had.
func (v *view) window(metric string) time.Duration {
	interval := v.interval(metric)
	if v.exact > 0 {
		return max(v.exact, interval*5/2)
	}
	return max(3*interval, v.grid.step+interval)
}

// scoped applies target_info to the series of expr: it drops the instances of other environments,
// and adds service_name where only target_info has it. Looking back keeps both true of a dead instance.
func (v *view) scoped(expr string) string {
	info := func(matchers ...string) string {
		return over("last_over_time", selector(targetInfo, matchers...), v.surveyed.span)
	}
	for _, foreign := range v.foreign {
		expr = fmt.Sprintf("((%s) unless on (job, instance, exported_job, exported_instance) %s)", expr, info(foreign))
	}
	if len(v.joinedJobs) == 0 {
		return expr
	}
	names := aggregate("group", []string{"job", "instance", "service_name"}, info(matcher("job", "=~", anyOf(v.joinedJobs...)), `service_name!=""`))
	// topk keeps an address that two services have held from failing the whole query.
	return fmt.Sprintf("((%[1]s) * on (job, instance) group_left (service_name) topk by (job, instance) (1, %[2]s) or on (job, instance) (%[1]s))", expr, names)
}

// pinned returns matchers that select the series with these labels, and the labels to group by
// because a selector cannot see them.
func (v *view) pinned(labels model.Metric, names ...string) (matchers, by []string) {
	for _, name := range names {
		switch value := label(labels, name); {
		case value == "":
		case name == "service_name" && slices.Contains(v.joinedJobs, label(labels, "job")):
			by = append(by, name)
		default:
			matchers = append(matchers, matcher(name, "=", value))
		}
	}
	return matchers, by
}

// origin links to the graph of query over the view's grid.
func (v *view) origin(query string) telemetry.Origin {
	params := url.Values{
		"g0.expr":        {query},
		"g0.tab":         {"0"},
		"g0.range_input": {duration(max(v.grid.end.Sub(v.grid.start()).Round(time.Second), time.Minute))},
		"g0.end_input":   {v.grid.end.UTC().Format(time.DateTime)},
	}
	return telemetry.Origin{Query: query, Link: v.graphURL + "?" + params.Encode()}
}

// appendSeries adds values to data under the names in series, unless they are all gaps.
func (v *view) appendSeries(data *telemetry.Data, series telemetry.Series, values curve, query string) {
	if series.Times, series.Values = v.grid.points(values); len(series.Times) > 0 {
		series.Origin = v.origin(query)
		data.Series = append(data.Series, series)
	}
}
