package prometheus

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// A figure is one of the things measured of requests.
type figure int

const (
	requests figure = iota
	failures
	errorRatio
	p50
	p99
	figures // the number of them
)

// heldFamilies are the server or client families that have data.
func (v *view) heldFamilies(client bool) []*family {
	var held []*family
	for _, f := range v.families {
		if f.client == client && (v.surveyed.held[f.count()] || v.native(f)) {
			held = append(held, f)
		}
	}
	// One counter of spans goes with a histogram in either unit, or with none. Keep the one that is there.
	var kept []*family
	for _, f := range held {
		sameCounter := func(other *family) bool { return other.count() == f.count() }
		timed := slices.ContainsFunc(held, func(other *family) bool { return sameCounter(other) && v.timed(other) })
		if v.timed(f) || !timed && !slices.ContainsFunc(kept, sameCounter) {
			kept = append(kept, f)
		}
	}
	return kept
}

func (v *view) timed(f *family) bool { return v.classic(f) || v.native(f) }

func (v *view) classic(f *family) bool { return v.surveyed.held[f.histogram+"_count"] }

// native is true of a histogram that is stored as one series, as exponential ones are. Some services
// may report it so while others do not.
func (v *view) native(f *family) bool { return v.surveyed.held[f.histogram] }

// A selection is some of a family's series, and how to group them.
type selection struct {
	*family
	matchers, by []string
}

func (v *view) selectorOf(s selection, metric string, more ...string) string {
	return selector(metric, slices.Concat(s.matchers, []string{v.matchers(true), s.only}, more)...)
}

// query is the PromQL for one figure.
func (v *view) query(s selection, fig figure) string {
	switch fig {
	case requests:
		return aggregate("sum", s.by, v.scoped(v.rate(s, s.count(), "")))
	case failures:
		rates := make([]string, len(s.failed))
		for i, failed := range s.failed {
			rates[i] = v.rate(s, s.failures(), failed)
		}
		return aggregate("sum", s.by, v.scoped(strings.Join(rates, " or ")))
	case errorRatio:
		return v.query(s, failures) + " / " + v.query(s, requests)
	case p50:
		return v.quantile(s, 0.5)
	default:
		return v.quantile(s, 0.99)
	}
}

// A form is a metric that counts a family's requests: a counter, or a native histogram.
type form struct {
	metric string
	native bool
	window time.Duration
}

// inEachForm joins what write makes of each form. "or" keeps one of a series that is stored in both.
func (v *view) inEachForm(f *family, counter string, write func(form) string) string {
	var parts []string
	if f.counter != "" || v.classic(f) {
		parts = append(parts, write(form{counter, false, v.window(f.count())}))
	}
	if f.counter == "" && v.native(f) {
		parts = append(parts, write(form{f.histogram, true, v.window(f.histogram)}))
	}
	return strings.Join(parts, " or ")
}

func (v *view) rate(s selection, counter, only string) string {
	return v.inEachForm(s.family, counter, func(f form) string {
		rate := over("rate", v.selectorOf(s, f.metric, only), f.window)
		if f.native {
			return "histogram_count(" + rate + ")"
		}
		return rate
	})
}

func (v *view) quantile(s selection, q float64) string {
	var parts []string
	add := func(metric, sampledLike string, by []string) {
		expr := fmt.Sprintf("histogram_quantile(%g, %s)", q, aggregate("sum", by, v.scoped(over("rate", v.selectorOf(s, metric), v.window(sampledLike)))))
		if s.milliseconds {
			expr += " / 1000"
		}
		parts = append(parts, expr)
	}
	if v.classic(s.family) {
		add(s.buckets(), s.count(), append(slices.Clone(s.by), "le"))
	}
	if v.native(s.family) {
		add(s.histogram, s.histogram, s.by)
	}
	return strings.Join(parts, " or ")
}

// flowLabels are the labels that tell a family's flows apart.
func (v *view) flowLabels(f *family) []string {
	switch {
	case f.tier == serviceGraph && f.client:
		return []string{"client", "server"}
	case f.tier == serviceGraph:
		return []string{"server"}
	case f.client:
		return slices.Concat(v.byService, peerLabels())
	}
	return v.byService
}

// flowOf says whose requests a series describes. It is false when one end has no name.
func (v *view) flowOf(f *family, labels model.Metric) (flow, bool) {
	var fl flow
	switch {
	case f.tier == serviceGraph && f.client:
		// The service graph calls whoever sent a root span "user".
		if fl = (flow{service: label(labels, "client"), peer: label(labels, "server")}); fl.service == "user" && !v.services["user"] {
			return fl, false
		}
	case f.tier == serviceGraph:
		fl.service = label(labels, "server")
	case f.client:
		fl = flow{service: v.nameByLabels(labels), peer: v.peer(labels)}
	default:
		fl.service = v.nameByLabels(labels)
	}
	return fl, fl.service != "" && fl.service != fl.peer && f.client == (fl.peer != "")
}

// terms read the wanted figures of every flow that the server or the client families describe.
func (t *traffic) terms(client bool, wanted ...figure) []term {
	var terms []term
	for _, f := range t.heldFamilies(client) {
		terms = append(terms, t.termsOf(selection{family: f, by: t.flowLabels(f)}, wanted...)...)
	}
	return terms
}

func (t *traffic) termsOf(s selection, wanted ...figure) []term {
	var terms []term
	for _, fig := range wanted {
		if fig < p50 || t.timed(s.family) {
			terms = append(terms, term{t.query(s, fig), t.receiver(s, fig)})
		}
	}
	return terms
}

func (t *traffic) receiver(s selection, fig figure) func(model.Metric, curve) {
	return func(labels model.Metric, values curve) {
		fl, ok := t.flowOf(s.family, labels)
		if !ok {
			return
		}
		fl.operation = label(labels, s.operation)
		t.record(fl, s.family, fig, values, func(fig figure) string {
			matchers, by := t.pinned(labels, s.by...)
			return t.query(selection{s.family, matchers, by}, fig)
		})
	}
}
