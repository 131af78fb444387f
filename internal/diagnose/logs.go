package diagnose

import (
	"cmp"
	"math"
	"slices"
	"strings"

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

// arrivals finds the ordinary lines that first appear at the onset.
func (book *logBook) arrivals(in *incident) []*finding {
	var found []*finding
	for s, templates := range book.byService {
		for _, l := range templates {
			if earlier, _ := book.seconds(l.times[0]); !l.Error && earlier >= 60 && l.times[0] >= in.onset-2*minute && l.times[0] <= in.onset+in.step+l.Step {
				// Its weight stays faint: it may name the cause, but says little of where it is.
				found = append(found, l.finding(s, newLog, rise{effect: 0.05, certainty: 1, onset: l.times[0]}))
			}
		}
	}
	return found
}

// losses finds the ordinary lines that a service stopped writing.
func (book *logBook) losses(in *incident) []*finding {
	var found []*finding
	for s, templates := range book.byService {
		busiest := busiestStatements(templates)
		for _, l := range busiest {
			if r := in.stoppedBeside(l, busiest); r.effect > 0 {
				found = append(found, l.finding(s, lostLog, r))
			}
		}
	}
	return found
}

// busiestStatements joins the ordinary templates that differ only in their arguments, and returns
// the most frequent, which bounds the pairs to compare.
func busiestStatements(templates []logged) []logged {
	const most = 40
	first, events := map[string]*telemetry.LogPattern{}, map[string][]event{}
	for _, l := range templates {
		if l.Error {
			continue
		}
		key := statementOf(l.Template)
		if held := first[key]; held == nil || l.Template < held.Template {
			first[key] = l.LogPattern
		}
		for i, at := range l.times {
			events[key] = append(events[key], event{at, l.count(i)})
		}
	}
	var all []logged
	for key, p := range first {
		all = append(all, logged{p, newTally(events[key])})
	}
	slices.SortFunc(all, func(a, b logged) int {
		return cmp.Or(cmp.Compare(b.totals[len(b.totals)-1], a.totals[len(a.totals)-1]), cmp.Compare(a.Template, b.Template))
	})
	return all[:min(len(all), most)]
}

// statementOf cuts a template at the first "name: value" or "name=value" that follows a few words
// of message. Values that are words, such as a city, split one statement into many templates.
func statementOf(template string) string {
	const message = 3
	spaces := 0
	for i := 1; i+1 < len(template); i++ {
		switch c := template[i]; {
		case c == ' ':
			spaces++
		case c == '=' || c == ':' && template[i+1] == ' ' && template[i-1] != ' ':
			if spaces >= message && !strings.HasPrefix(strings.TrimSpace(template[i+1:]), telemetry.Wildcard) {
				return template[:i]
			}
			spaces = 0
		}
	}
	return template
}

// stoppedBeside compares a line with its companion, the one that it used to be written with. When
// the companion goes on alone, requests are leaving the code between the two. Unlike a fall in
// volume, that cannot come from a change in traffic.
func (in *incident) stoppedBeside(l logged, others []logged) rise {
	const leastLines, mostApart = 5, 4
	before, after := l.around(in.paged())
	var best rise
	for _, o := range others {
		earlier, later := o.around(in.paged())
		if min(before, earlier) < max(leastLines, max(before, earlier)/mostApart) || after*earlier > 0.6*before*later {
			continue
		}
		r, surprise := l.fall(o.tally, in.alerted-latest, in.to)
		if r.effect <= 0 {
			continue
		}
		// The less the two kept step, the more a change in the mix of requests could part them.
		r.certainty = gate(surprise, 6+40*(1-l.likeness(o.tally, r.onset)))
		// A line that only thinned out is still being reached.
		lost := 1 - r.after/r.before
		r.certainty *= lost * lost * lost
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
