package telemetry

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// maxPatterns bounds the templates of one service. Lines that fit none of them share one more.
const maxPatterns = 2000

// LogTotals turns log lines, in any order, into patterns. It is not safe for concurrent use.
type LogTotals struct {
	step     int64
	services map[string]map[string]*LogPattern
	scratch  []byte
}

// NewLogTotals returns totals with buckets of the given width.
func NewLogTotals(step time.Duration) *LogTotals {
	return &LogTotals{step: max(step.Milliseconds(), 1), services: map[string]map[string]*LogPattern{}}
}

// Add counts a line count times. isError marks a line whose level is known from outside its text.
func (t *LogTotals) Add(at time.Time, service, line string, isError bool, count int) {
	if count <= 0 {
		return
	}
	p := t.pattern(service, uncoloured(line))
	p.Error = p.Error || isError
	start := floorTo(at.UnixMilli(), t.step)
	if last := len(p.Buckets) - 1; last >= 0 && p.Buckets[last].Time == start {
		p.Buckets[last].Count += count
		return
	}
	p.Buckets = append(p.Buckets, LogBucket{Time: start, Count: count})
}

func (t *LogTotals) pattern(service, line string) *LogPattern {
	patterns := t.services[service]
	if patterns == nil {
		patterns = map[string]*LogPattern{}
		t.services[strings.Clone(service)] = patterns
	}
	t.scratch = appendTemplate(t.scratch[:0], line)
	if p := patterns[string(t.scratch)]; p != nil {
		return p
	}
	key, isError := string(t.scratch), IsErrorLine(line)
	if len(patterns) >= maxPatterns {
		key = Wildcard
		if isError {
			key = "ERROR " + Wildcard
		}
		if p := patterns[key]; p != nil {
			return p
		}
	}
	p := &LogPattern{
		Service: strings.Clone(service), Template: strings.ToValidUTF8(key, ""),
		Example: strings.Clone(clip(line, maxExample)), Error: isError, Step: t.step,
	}
	patterns[key] = p
	return p
}

// Patterns returns the totals, by service and template.
func (t *LogTotals) Patterns() []LogPattern {
	var out []LogPattern
	for _, patterns := range t.services {
		for _, p := range patterns {
			pattern := *p
			pattern.Buckets = sumLogBuckets(p.Buckets)
			out = append(out, pattern)
		}
	}
	slices.SortFunc(out, func(a, b LogPattern) int {
		return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Template, b.Template))
	})
	return out
}

// sumLogBuckets returns a copy in order of time, with one bucket for each.
func sumLogBuckets(buckets []LogBucket) []LogBucket {
	sorted := slices.Clone(buckets)
	slices.SortFunc(sorted, func(a, b LogBucket) int { return cmp.Compare(a.Time, b.Time) })
	out := sorted[:0]
	for _, b := range sorted {
		if last := len(out) - 1; last >= 0 && out[last].Time == b.Time {
			out[last].Count += b.Count
		} else {
			out = append(out, b)
		}
	}
	return out
}

func floorTo(t, step int64) int64 { return t - (t%step+step)%step }
