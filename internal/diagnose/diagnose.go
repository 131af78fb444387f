// Package diagnose turns telemetry into a brief. It is pure: the same data give the same brief.
//
// It finds what rose in every signal (metrics.go, spans.go, logs.go, state.go), settles when the
// incident began (onset.go), weighs each service's findings against the dependency graph
// (features.go, rank.go), names the kind of cause (cause.go) and puts it into words (explain.go).
package diagnose

import (
	"cmp"
	"slices"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

// Diagnose explains the alerts from the data, which it does not change. The brief has passed brief.Enforce.
func Diagnose(cfg Config, data *telemetry.Data, alerts []alert.Alert) brief.Brief {
	in := examine(cfg, data, alerts, aftermath)
	in.rank()
	// A fault that was soon over is lost in the healthy minutes after it, so read less of them.
	const unclear, clearer = 0.85, 0.2
	if in.lead() < unclear && in.to > in.lastAlerted+max(briefly, 3*in.step)+minute {
		early := examine(cfg, data, alerts, briefly)
		if early.rank(); early.lead() > in.lead()+clearer {
			in = early
		}
	}
	return in.explain()
}

// finding is one thing that changed, or was seen not to.
type finding struct {
	rise
	kind kind
	// subject is the service that the finding is about, and observer the one that recorded it.
	subject, observer *service
	// name is that of the metric or the operation, or the text of the log line.
	name string
	// weight is the strength of the rise, less whatever says that it is not part of this incident.
	weight float64
	// creeping marks a climb that took the whole window.
	creeping bool
	origin   telemetry.Origin
	// plot returns the points to draw, where there are any.
	plot func() ([]int64, []float64)
	// dayBefore holds the metric's values from long before the alert, where the data have any.
	dayBefore []float64
	unit      unit
}

// Strengths. A finding below faintest is dropped, one from notable on is worth a reader's time (a
// sure rise by 40%), and a glaring one is beyond doubt (fifteenfold).
const faintest, notable, glaring = 0.02, 0.3, 1.3

// incident is the state of one diagnosis.
type incident struct {
	data       *telemetry.Data
	alerts     []alert.Alert
	vocabulary *vocabulary
	graph      graph
	services   []*service
	quantiles  quantiles

	// step is the usual time between two points of a metric.
	step int64
	// Only data from from to to are read. alerted and lastAlerted are the times of the first and last alerts.
	from, to, alerted  int64
	lastAlerted, onset int64
	// traced is the time up to which the source has taken spans in.
	traced int64

	// suspects are the services with any finding, most probable first.
	suspects []*service
	// unexplained is the probability that none of them is the origin.
	unexplained float64
}

// examine reads the data up to a time after the last alert.
func examine(cfg Config, data *telemetry.Data, alerts []alert.Alert, after int64) *incident {
	in := &incident{data: data, alerts: alerts, vocabulary: newVocabulary(cfg), graph: newGraph(data)}
	for _, a := range alerts {
		if a.Service != "" {
			in.graph.service(a.Service).alerts = true
		}
	}
	in.frame(after)
	metrics, spans, logs := in.metricTracks(), in.spanTracks(), in.logBook()
	tracks := slices.Concat(metrics, spans.tracks)
	found := slices.Concat(spans.failures(in), spans.lostCalls(in), logs.surges(in), logs.losses(in), in.silences(), in.workloads(), in.missingData())
	in.onset = in.findOnset(tracks, found)
	for _, f := range slices.Concat(in.measure(tracks), found, logs.arrivals(in)) {
		in.record(f)
	}
	for _, c := range data.Changes {
		s := in.graph.service(c.Service)
		s.changes = append(s.changes, c)
	}
	in.services = in.graph.sorted()
	in.discountQuiet()
	in.discountMinor()
	for _, s := range in.services {
		s.settle()
	}
	in.describeSuspects()
	return in
}

func (in *incident) record(f *finding) {
	if f.weight = f.strength() * in.timeliness(f); f.weight >= faintest {
		f.subject.findings = append(f.subject.findings, f)
	}
}

// settle puts the findings in order, once they are all in.
func (s *service) settle() {
	// CPU that only keeps pace with traffic is no fault of the service.
	if load := s.best(traffic); load != nil && load.weight >= notable {
		for _, f := range s.findings {
			if f.kind == cpu || f.kind == sockets || f.kind == garbage {
				f.weight *= max(0.1, 1-load.effect/f.effect)
			}
		}
	}
	slices.SortFunc(s.findings, func(a, b *finding) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name), byName(a.observer, b.observer))
	})
	for _, f := range s.findings {
		s.strongest[f.kind] = max(s.strongest[f.kind], f.weight)
	}
}
