package diagnose

import (
	"cmp"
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

// silences finds the services whose own metrics came regularly and then all stopped, for good or
// for a while around the alert.
func (in *incident) silences() []*finding {
	voices := map[string][]*telemetry.Series{}
	newest := int64(math.MinInt64)
	for i, s := range in.data.Series {
		k := in.vocabulary.kindOf(s.Metric)
		// Health checks and restart counts are recorded by someone else.
		if n, _ := slices.BinarySearch(s.Times, in.to+1); n > 0 && k != up && k != restarts {
			voices[s.Service], newest = append(voices[s.Service], &in.data.Series[i]), max(newest, s.Times[n-1])
		}
	}
	var found []*finding
	for name, voice := range voices {
		slices.SortFunc(voice, func(a, b *telemetry.Series) int {
			return cmp.Or(len(b.Times)-len(a.Times), cmp.Compare(a.Metric, b.Metric), cmp.Compare(a.Peer, b.Peer))
		})
		last, until, ok := in.pause(voice, newest)
		// When every service has the gap, it was the collector that stopped.
		if !ok || until < newest && !in.anyHeard(last+in.step, until-in.step) {
			continue
		}
		// Metrics of requests also stop when nobody calls, while those of the process do not.
		s, strength := in.graph.service(name), 0.25
		if slices.ContainsFunc(voice, func(m *telemetry.Series) bool {
			return slices.Contains([]kind{cpu, memory, inFlight}, in.vocabulary.kindOf(m.Metric))
		}) {
			strength = 1.5
		}
		f := &finding{rise: fact(strength, last+in.step), kind: silence, subject: s, observer: s, origin: voice[0].Origin}
		if until < newest {
			f.name = clock(until)
		}
		found = append(found, f)
	}
	return found
}

// pause returns the last point of a service before it fell silent, and the first after or else newest.
func (in *incident) pause(voice []*telemetry.Series, newest int64) (last, until int64, ok bool) {
	const run, missedScrapes = 4, 40 * second
	least := max(3*in.step, missedScrapes)
	for _, s := range voice {
		for i := run; i < len(s.Times) && s.Times[i] <= in.to; i++ {
			last, until = s.Times[i], newest
			if i+1 < len(s.Times) {
				until = min(until, s.Times[i+1])
			}
			if until-last < least {
				continue
			}
			regular := last-s.Times[i-run] <= run*in.step+in.step/2
			timely := last >= in.alerted-latest && until >= min(newest, in.alerted-minute)
			// Another of its metrics may come back a point sooner.
			through := until - in.step - 1
			if until == newest {
				through = newest
			}
			if regular && timely && !slices.ContainsFunc(voice, func(o *telemetry.Series) bool { return heard(o, last+1, through) }) {
				return last, until, true
			}
		}
	}
	return 0, 0, false
}

func (in *incident) anyHeard(from, to int64) bool {
	return slices.ContainsFunc(in.data.Series, func(s telemetry.Series) bool { return heard(&s, from, to) })
}

func heard(s *telemetry.Series, from, to int64) bool {
	i, _ := slices.BinarySearch(s.Times, from)
	return i < len(s.Times) && s.Times[i] <= to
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
