package telemetry

import (
	"slices"

	"github.com/agent99/agent99/internal/secret"
)

// Mask hides credentials in every text that came from outside. Masking twice changes nothing more.
func (d *Data) Mask() {
	m := masker{}
	m.mask(&d.Source)
	for i := range d.Series {
		s := &d.Series[i]
		m.mask(&s.Service, &s.Metric, &s.Peer, &s.Origin.Query, &s.Origin.Link)
	}
	for i := range d.Edges {
		m.mask(&d.Edges[i].Caller, &d.Edges[i].Callee)
	}
	for i := range d.Operations {
		o := &d.Operations[i]
		m.mask(&o.Service, &o.Name, &o.ParentService, &o.ParentName, &o.Peer, &o.Origin.Query, &o.Origin.Link)
	}
	d.Logs = m.maskLogs(d.Logs)
	for i := range d.Changes {
		c := &d.Changes[i]
		m.mask(&c.Service, &c.Description, &c.Origin.Query, &c.Origin.Link)
	}
	for i := range d.Workloads {
		w := &d.Workloads[i]
		m.mask(&w.Service, &w.Host, &w.Detail, &w.Origin.Query, &w.Origin.Link)
	}
	for i := range d.BlindSpots {
		m.mask(&d.BlindSpots[i])
	}
	for i := range d.Calls {
		m.mask(&d.Calls[i].Purpose, &d.Calls[i].Result)
	}
}

// masker remembers its results, since names and queries repeat.
type masker map[string]string

func (m masker) mask(texts ...*string) {
	for _, text := range texts {
		masked, ok := m[*text]
		if !ok {
			masked = secret.Mask(*text)
			m[*text] = masked
		}
		*text = masked
	}
}

// maskLogs also joins the patterns that only a credential told apart.
func (m masker) maskLogs(patterns []LogPattern) []LogPattern {
	var out []LogPattern
	index := make(map[[2]string]int, len(patterns))
	for _, p := range patterns {
		example := secret.Mask(p.Example)
		switch {
		case example != p.Example:
			// Wildcards can break a credential into parts that no longer look like one.
			p.Example, p.Template = example, secret.Mask(Template(example))
		default:
			m.mask(&p.Template)
		}
		m.mask(&p.Service, &p.Origin.Query, &p.Origin.Link)
		if i, ok := index[p.key()]; ok && out[i].Step == p.Step {
			out[i].Buckets = sumLogBuckets(slices.Concat(out[i].Buckets, p.Buckets))
			out[i].Error = out[i].Error || p.Error
			continue
		}
		index[p.key()] = len(out)
		out = append(out, p)
	}
	return out
}
