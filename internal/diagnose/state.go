package diagnose

import (
	"math"
	"slices"

	"github.com/agent99/agent99/internal/telemetry"
)

// fact is the rise of something that is simply so, such as a stopped container.
func fact(strength float64, since int64) rise {
	return rise{effect: math.Expm1(strength), certainty: 1, onset: since}
}

// workloads finds the services that their platform says are not running.
func (in *incident) workloads() []*finding {
	var found []*finding
	for _, w := range in.data.Workloads {
		s := in.graph.service(w.Service)
		s.host, s.reports = max(s.host, w.Host), true
		if w.Condition == telemetry.Running || w.Condition == "" {
			continue
		}
		f := &finding{rise: fact(2, 0), kind: stopped, subject: s, observer: s, name: conditionText(w), origin: w.Origin}
		if !w.Since.IsZero() {
			f.onset = min(w.Since.UnixMilli(), in.alerted)
		}
		found = append(found, f)
	}
	return found
}

// silences finds the services whose own metrics came regularly and then all stopped.
func (in *incident) silences() []*finding {
	type voice struct {
		last    *telemetry.Series
		end     int64
		regular bool
		// exports is true when a metric is of the process, which would come even with no requests.
		exports bool
	}
	voices := map[string]*voice{}
	for i, s := range in.data.Series {
		k := in.vocabulary.kindOf(s.Metric)
		n, _ := slices.BinarySearch(s.Times, in.to+1)
		// Health checks and restart counts are recorded by someone else.
		if k == up || k == restarts || n == 0 {
			continue
		}
		if voices[s.Service] == nil {
			voices[s.Service] = &voice{end: math.MinInt64}
		}
		v := voices[s.Service]
		if end := s.Times[n-1]; end > v.end || end == v.end && s.Metric < v.last.Metric {
			v.last, v.end = &in.data.Series[i], end
		}
		const run = 4
		v.regular = v.regular || n > run && s.Times[n-1]-s.Times[n-1-run] <= run*in.step+in.step/2
		v.exports = v.exports || k == cpu || k == memory || k == inFlight
	}
	newest := int64(math.MinInt64)
	for _, v := range voices {
		newest = max(newest, v.end)
	}
	var found []*finding
	for name, v := range voices {
		if !v.regular || newest-v.end < 3*in.step || v.end < in.alerted-latest {
			continue
		}
		// Metrics of requests also stop when nobody calls.
		s, strength := in.graph.service(name), 0.25
		if v.exports {
			strength = 1.5
		}
		found = append(found, &finding{rise: fact(strength, v.end+in.step), kind: silence, subject: s, observer: s, origin: v.last.Origin})
	}
	return found
}

// missingData takes an alert that fired for want of data as a sign of its service.
func (in *incident) missingData() []*finding {
	var found []*finding
	for _, a := range in.alerts {
		if a.NoData && a.Service != "" {
			s := in.graph.service(a.Service)
			found = append(found, &finding{rise: fact(0.7, 0), kind: noData, subject: s, observer: s, name: a.Name, origin: telemetry.Origin{Query: "alert " + a.Name, Link: a.Link}})
		}
	}
	return found
}

// slack is how much later than recorded the onset may be, since it is the start of a bucket.
func (in *incident) slack() int64 { return max(in.step, 20*second) }

// lastChange returns the change to a service that best fits the onset, and how well from 0 to 1.
// Most bad changes show within a couple of minutes, and none shows before it is made.
func (in *incident) lastChange(s *service) (best telemetry.Change, fit float64) {
	onset := in.onset
	if f := s.best(memory); f != nil && f.creeping {
		onset = f.onset
	}
	for _, c := range s.changes {
		closeness := 0.0
		for _, began := range []int64{in.onset, onset} {
			if gap := began - c.Time.UnixMilli(); gap >= -in.slack() {
				closeness = max(closeness, math.Exp(-float64(max(gap-2*minute-in.step, 0))/float64(3*minute)))
			}
		}
		if closeness > fit || closeness == fit && c.Time.After(best.Time) {
			best, fit = c, closeness
		}
	}
	return best, fit
}
