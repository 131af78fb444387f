package tools

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

// finding is evidence, with how much changed.
type finding struct {
	brief.Evidence
	weight float64
}

const (
	// A value has changed when it moved by this factor, and out of the range that it had before.
	changeFactor = 1.5
	// A series has stopped when it has missed this many points.
	missedSteps = 3
	// strongest is the weight of a change from nothing.
	strongest = 10.0
	// A change can be the cause if it came at most changeReach before the onset, or within the
	// onset's own uncertainty after it.
	changeReach, onsetSlack = 30 * time.Minute, time.Minute
)

func observed(service string, origin telemetry.Origin, format string, args ...any) finding {
	return finding{Evidence: brief.Evidence{Service: service, Text: fmt.Sprintf(format, args...), Query: origin.Query, Link: origin.Link}}
}

// undecided is for what shows neither a change nor health, such as a gap in the data. It is evidence
// on no service, so that it cannot be cited for or against one.
func (f finding) undecided() finding {
	f.Service, f.Text = "", f.Service+": "+f.Text
	return f
}

// growth is how far apart two values are, from 0 to strongest.
func growth(before, after float64) float64 {
	if before == after {
		return 0
	}
	return min(math.Abs(math.Log2(math.Abs(after/before))), strongest)
}

// findings describes data. What a service measured of its calls to a peer is evidence on the peer.
func (s *Session) findings(d *telemetry.Data) []finding {
	var found []finding
	covered := cmp.Or(d.Range, s.span())
	for _, series := range d.Series {
		found = append(found, ofSeries(series, s.onset().UnixMilli(), covered.To))
	}
	for _, op := range d.Operations {
		found = append(found, ofOperation(op, s.onset().UnixMilli()))
	}
	if len(d.Logs) > 0 {
		covered.From = s.logsBegin()
	}
	for _, pattern := range d.Logs {
		found = append(found, ofPattern(pattern, s.onset(), covered))
	}
	return found
}

// logsBegin is the time of the first log line in hand. Rates from before it would make every pattern look new.
func (s *Session) logsBegin() time.Time {
	first := s.onset().UnixMilli()
	for _, p := range s.Data.Logs {
		if len(p.Buckets) > 0 {
			first = min(first, p.Buckets[0].Time)
		}
	}
	return time.UnixMilli(first)
}

func ofSeries(s telemetry.Series, onset int64, end time.Time) finding {
	service, name := cmp.Or(s.Peer, s.Service), s.Metric
	if s.Peer != "" {
		name = fmt.Sprintf("%s of calls from %s to %s", s.Metric, s.Service, s.Peer)
	}
	split, _ := slices.BinarySearch(s.Times, onset)
	before, after := slices.Sorted(slices.Values(s.Values[:split])), slices.Sorted(slices.Values(s.Values[split:]))
	switch {
	case len(before) == 0:
		return observed(service, s.Origin, "%s: median %.3g since the onset, with no data before it.", name, after[len(after)/2]).undecided()
	case len(after) == 0:
		return observed(service, s.Origin, "%s: median %.3g before the onset, with no data since.", name, before[len(before)/2]).undecided()
	}
	last := len(s.Times) - 1
	was, is, latest := before[len(before)/2], after[len(after)/2], s.Values[last]
	f := observed(service, s.Origin, "%s: median %.3g before the onset (%.3g to %.3g), %.3g since, latest %.3g.",
		name, was, before[0], before[len(before)-1], is, latest)
	step := (s.Times[last] - s.Times[0]) / int64(last)
	stopped := end.UnixMilli()-s.Times[last] > missedSteps*step
	if stopped {
		f.Text += fmt.Sprintf(" There is no data after %s.", clockTime(time.UnixMilli(s.Times[last])))
	}
	if g := growth(was, is); g >= math.Log2(changeFactor) && is > before[len(before)*19/20] {
		f.Symptom, f.weight = s.Metric+" up", g
	} else if g >= math.Log2(changeFactor) && is < before[len(before)/20] {
		f.Symptom, f.weight = s.Metric+" down", g
	} else if stopped || growth(was, latest) >= math.Log2(changeFactor) && (latest < before[0] || latest > before[len(before)-1]) {
		return f.undecided()
	}
	return f
}

func ofOperation(op telemetry.Operation, onset int64) finding {
	var sums [2]telemetry.SpanBucket
	for _, b := range op.Buckets {
		sum := &sums[0]
		if b.Time+op.Step > onset {
			sum = &sums[1]
		}
		sum.Count, sum.Errors, sum.OwnErrors = sum.Count+b.Count, sum.Errors+b.Errors, sum.OwnErrors+b.OwnErrors
		sum.Duration, sum.Self, sum.Children = sum.Duration+b.Duration, sum.Self+b.Self, sum.Children+b.Children
	}
	name := Line(op.Name, 80)
	if op.Peer != "" {
		name += fmt.Sprintf(" from %s to %s", op.Service, op.Peer)
	} else if op.ParentService != "" && op.ParentService != op.Service {
		name += " called by " + op.ParentService
	}
	before, after := sums[0], sums[1]
	f := observed(cmp.Or(op.Peer, op.Service), op.Origin, "Spans of %s: before the onset %s; since, %s.", name, describe(before), describe(after))
	if before.Count == 0 || after.Count == 0 {
		return f.undecided()
	}
	// Only what the span did itself is a symptom: the rest belongs to what it called.
	was, is := float64(before.Count), float64(after.Count)
	if rise := float64(after.OwnErrors)/is - float64(before.OwnErrors)/was; rise >= 0.05 {
		f.Symptom, f.weight = "span errors up", 1+rise*strongest
	} else if after.Self/is > changeFactor*before.Self/was+0.001 {
		f.Symptom, f.weight = "span latency up", growth(before.Self/was, after.Self/is)
	} else if float64(before.Children)/was > changeFactor*float64(after.Children)/is {
		f.Symptom, f.weight = "child spans missing", 1
	}
	return f
}

func describe(b telemetry.SpanBucket) string {
	if b.Count == 0 {
		return "none"
	}
	n := float64(b.Count)
	return fmt.Sprintf("%d, %d failed (%d first here), mean %.1f ms (%.1f ms own), %.1f children",
		b.Count, b.Errors, b.OwnErrors, 1000*b.Duration/n, 1000*b.Self/n, float64(b.Children)/n)
}

func ofPattern(p telemetry.LogPattern, onset time.Time, covered telemetry.Range) finding {
	before, after := 0, 0
	for _, b := range p.Buckets {
		if b.Time+p.Step > onset.UnixMilli() {
			after += b.Count
		} else {
			before += b.Count
		}
	}
	kind, text := "Log", Line(cmp.Or(p.Example, p.Template), 200)
	if p.Error {
		kind = "Error log"
	}
	earlier, later := max(onset.Sub(covered.From).Minutes(), 1), max(covered.To.Sub(onset).Minutes(), 1)
	f := observed(p.Service, p.Origin, "%s, %d times in %.0f min before the onset and %d in %.0f min since: %q", kind, before, earlier, after, later, text)
	was, is := float64(before)/earlier, float64(after)/later
	if is <= 2*was {
		return f.undecided()
	}
	f.Symptom, f.weight = "log: "+Line(p.Template, 120), growth(was, is)/2+math.Log10(float64(after))/strongest
	if p.Error {
		f.weight += strongest / 4
	}
	return f
}

// changesOf lists the changes to a service, or to all if it is empty.
func (s *Session) changesOf(service string) []finding {
	var found []finding
	for _, c := range s.Data.Changes {
		if service != "" && c.Service != service {
			continue
		}
		lead, when := s.onset().Sub(c.Time).Round(time.Second), "before"
		if lead < 0 {
			when = "after"
		}
		f := observed(c.Service, c.Origin, "Change (%s) to %s at %s, %s %s the onset: %s", c.Kind, c.Service, clockTime(c.Time), lead.Abs(), when, c.Description)
		f.weight = strongest / (1 + lead.Abs().Minutes()/changeReach.Minutes())
		if lead >= -onsetSlack && lead <= changeReach {
			f.Symptom = "recent " + string(c.Kind)
		}
		found = append(found, f)
	}
	return found
}

func (s *Session) workloadsOf(service string) []finding {
	var found []finding
	for _, w := range s.Data.Workloads {
		if w.Service != service {
			continue
		}
		f := observed(service, w.Origin, "The workload of %s is %s. %s", service, w.Condition, w.Detail)
		if w.Condition != telemetry.Running {
			f.Symptom, f.weight = "workload "+string(w.Condition), strongest
		}
		found = append(found, f)
	}
	return found
}
