package diagnose

import (
	"cmp"
	"math"
	"slices"

	"github.com/agent99/agent99/internal/telemetry"
)

// logged is one template's lines within the frame.
type logged struct {
	*telemetry.LogPattern
	tally
}

// logBook holds what the logs show.
type logBook struct {
	byService map[*service][]logged
	// seconds is the time for which logs were collected.
	seconds exposure
}

func (in *incident) logBook() *logBook {
	book := &logBook{byService: map[*service][]logged{}}
	covered := map[int64]float64{}
	for i := range in.data.Logs {
		p := &in.data.Logs[i]
		events := make([]event, 0, len(p.Buckets))
		for _, b := range p.Buckets {
			if in.covers(b.Time) {
				events = append(events, event{b.Time, float64(b.Count)})
				if !p.Error {
					covered[b.Time] = max(covered[b.Time], float64(p.Step)/float64(second))
				}
			}
		}
		if t := newTally(events); len(t.times) > 0 {
			s := in.graph.service(p.Service)
			book.byService[s] = append(book.byService[s], logged{p, t})
		}
	}
	book.seconds = in.collected(covered)
	return book
}

// collected measures the time for which there are logs. Ordinary lines show when that was. With
// few of them, as when only errors were fetched, it is the whole frame.
func (in *incident) collected(covered map[int64]float64) exposure {
	const chatty = 12
	if len(covered) < chatty {
		return func(at int64) (before, after float64) {
			return float64(at-in.from) / float64(second), float64(max(in.to-at, in.step)) / float64(second)
		}
	}
	var events []event
	for at, seconds := range covered {
		events = append(events, event{at, seconds})
	}
	t := newTally(events)
	return func(at int64) (before, after float64) {
		before, after = t.around(at)
		return max(before, 1), max(after, float64(min(in.step, 15*second)/second))
	}
}

func (l logged) finding(s *service, k kind, r rise) *finding {
	return &finding{rise: r, kind: k, subject: s, observer: s, name: cmp.Or(l.Example, l.Template), origin: l.Origin}
}

// surges finds the error lines that are new or far more frequent.
func (book *logBook) surges(in *incident) []*finding {
	var found []*finding
	for s, templates := range book.byService {
		for _, l := range templates {
			if !l.Error {
				continue
			}
			if r := in.surge(l.tally, book.seconds, 0); r.effect > 0 {
				found = append(found, l.finding(s, errorLog, r))
			}
		}
	}
	return found
}

// changes finds the ordinary lines that appeared or stopped at the onset.
func (book *logBook) changes(in *incident) []*finding {
	var found []*finding
	for s, templates := range book.byService {
		slices.SortFunc(templates, func(a, b logged) int {
			return cmp.Or(cmp.Compare(b.totals[len(b.totals)-1], a.totals[len(a.totals)-1]), cmp.Compare(a.Template, b.Template))
		})
		// Companions are sought among the busiest templates, which bounds the pairs.
		busiest := templates[:min(len(templates), 60)]
		for _, l := range busiest {
			if r := l.stoppedBeside(busiest, in.onset); r.effect > 0 {
				found = append(found, l.finding(s, lostLog, r))
			}
		}
		for _, l := range templates {
			if earlier, _ := book.seconds(l.times[0]); !l.Error && earlier >= 60 && l.times[0] >= in.onset-2*minute && l.times[0] <= in.onset+in.step+l.Step {
				// Its weight stays faint: it may name the cause, but says little of where it is.
				found = append(found, l.finding(s, newLog, rise{effect: 0.05, certainty: 1, onset: l.times[0]}))
			}
		}
	}
	return found
}

// stoppedBeside compares a line with its companion, the one that it used to be written with. When
// the companion goes on alone, requests are leaving the code between the two. Unlike a fall in
// volume, that cannot come from a change in traffic.
func (l logged) stoppedBeside(others []logged, onset int64) rise {
	const leastLines = 5
	before, after := l.around(onset)
	if l.Error || before < leastLines {
		return rise{}
	}
	var best rise
	for _, o := range others {
		earlier, later := o.around(onset)
		if o.Error || earlier < leastLines || after*earlier > 0.5*before*later {
			continue
		}
		r, surprise := l.change(o.around, onset, 0.05*before/earlier)
		// Lines that kept step so closely vary less than counts of chance events do.
		likeness := l.likeness(o.tally, onset)
		r.effect, r.certainty = -r.effect, gate(surprise, knob("lostAt", 5))*max(0, 1-(1-likeness)/knob("like", 0.1))
		if r.strength() > best.strength() {
			best = r
		}
	}
	return best
}

// likeness is the cosine between two tallies' counts before a time.
func (t tally) likeness(o tally, until int64) float64 {
	var dot, own, others float64
	j := 0
	for i := 0; i < len(t.times) && t.times[i] < until; i++ {
		own += t.count(i) * t.count(i)
		for j < len(o.times) && o.times[j] < t.times[i] {
			j++
		}
		if j < len(o.times) && o.times[j] == t.times[i] {
			dot += t.count(i) * o.count(j)
		}
	}
	for j := 0; j < len(o.times) && o.times[j] < until; j++ {
		others += o.count(j) * o.count(j)
	}
	return dot / math.Sqrt(own*others)
}
