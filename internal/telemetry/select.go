package telemetry

import (
	"math"
	"slices"
	"strings"
)

// Select answers a check from the data in hand. It includes what callers measured of their calls to
// the service. A zero range selects all from the start of d's, which leaves out the day before. The
// result shares its points with d.
func (d *Data) Select(c Check) *Data {
	out := &Data{Source: d.Source, Range: c.Range}
	first, last := c.Range.From.UnixMilli(), c.Range.To.UnixMilli()
	if c.Range.To.IsZero() {
		out.Range, first, last = d.Range, d.Range.From.UnixMilli(), math.MaxInt64
	}
	switch c.Signal {
	case Metrics:
		for _, s := range d.Series {
			if !c.wants(s.Service, s.Peer, s.Metric) {
				continue
			}
			if from, to := within(s.Times, func(t int64) int64 { return t }, first, last); from < to {
				s.Times, s.Values = s.Times[from:to:to], s.Values[from:to:to]
				out.Series = append(out.Series, s)
			}
		}
	case Logs:
		for _, p := range d.Logs {
			if !c.wants(p.Service, "", p.Template, p.Example) {
				continue
			}
			if from, to := within(p.Buckets, func(b LogBucket) int64 { return b.Time }, first-p.Step+1, last); from < to {
				p.Buckets = p.Buckets[from:to:to]
				out.Logs = append(out.Logs, p)
			}
		}
	case Traces:
		for _, op := range d.Operations {
			if !c.wants(op.Service, op.Peer, op.Name) {
				continue
			}
			if from, to := within(op.Buckets, func(b SpanBucket) int64 { return b.Time }, first-op.Step+1, last); from < to {
				op.Buckets = op.Buckets[from:to:to]
				out.Operations = append(out.Operations, op)
			}
		}
	}
	return out
}

func (c Check) wants(service, peer string, texts ...string) bool {
	if service != c.Service && (peer == "" || peer != c.Service) {
		return false
	}
	return c.Match == "" || slices.ContainsFunc(texts, func(text string) bool {
		return strings.Contains(strings.ToLower(text), strings.ToLower(c.Match))
	})
}
