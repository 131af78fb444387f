package diagnose

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/agent99/agent99/internal/telemetry"
)

// activity totals the spans of one name in one service, whatever their parent.
type activity struct {
	service *service
	name    string
	// peer is set for client spans.
	peer    *service
	origin  telemetry.Origin
	buckets []telemetry.SpanBucket
	// entry is true for the spans with which the service receives requests.
	entry bool
}

// spanBook holds what the spans show.
type spanBook struct {
	activities []*activity
	tracks     []*track
}

// spanFloor is the time, in seconds, below which a span's growth does not matter.
const spanFloor = 0.02

func (in *incident) spanTracks() *spanBook {
	book := &spanBook{activities: in.activities()}
	for _, a := range book.activities {
		self := func(b telemetry.SpanBucket) float64 { return b.Self }
		whole := func(b telemetry.SpanBucket) float64 { return b.Duration }
		switch {
		case a.peer == nil:
			book.add(a, selfTime, a.service, self)
			if a.entry {
				book.add(a, latency, a.service, whole)
			}
		case a.answered(in.paged()) > 0.5:
			book.add(a, transit, a.peer, self)
		default:
			book.add(a, latency, a.peer, whole)
		}
	}
	return book
}

func (in *incident) activities() []*activity {
	// A client span names its peer through its child, which it lacks just when the peer is down.
	peers := map[[2]string]string{}
	for _, op := range in.data.Operations {
		key := [2]string{op.Service, op.Name}
		if held, ok := peers[key]; op.Peer != "" && !ok {
			peers[key] = op.Peer
		} else if op.Peer != "" && held != op.Peer {
			peers[key] = ""
		}
	}
	byKey := map[[3]string]*activity{}
	for _, op := range in.data.Operations {
		peer, calls := peers[[2]string{op.Service, op.Name}]
		if peer = cmp.Or(op.Peer, peer); calls && peer == "" {
			continue // A call, but to which of several peers is unknown.
		}
		key := [3]string{op.Service, op.Name, peer}
		a := byKey[key]
		if a == nil {
			a = &activity{service: in.graph.service(op.Service), name: op.Name, origin: op.Origin}
			if peer != "" && peer != op.Service {
				a.peer = in.graph.service(peer)
			}
			byKey[key] = a
		}
		a.entry = a.entry || op.ParentService != op.Service
		a.buckets = append(a.buckets, op.Buckets...)
	}
	var all []*activity
	for _, key := range slices.SortedFunc(maps.Keys(byKey), func(a, b [3]string) int { return slices.Compare(a[:], b[:]) }) {
		a := byKey[key]
		if a.buckets = in.sumBuckets(a.buckets); len(a.buckets) > 0 {
			all = append(all, a)
		}
	}
	return all
}

// sumBuckets keeps the buckets in the frame, in order and one for each time.
func (in *incident) sumBuckets(buckets []telemetry.SpanBucket) []telemetry.SpanBucket {
	slices.SortFunc(buckets, func(a, b telemetry.SpanBucket) int { return cmp.Compare(a.Time, b.Time) })
	out := buckets[:0]
	for _, b := range buckets {
		switch last := len(out) - 1; {
		case b.Count <= 0 || !in.covers(b.Time):
		case last >= 0 && out[last].Time == b.Time:
			sum := &out[last]
			sum.Count, sum.Errors, sum.OwnErrors, sum.Children = sum.Count+b.Count, sum.Errors+b.Errors, sum.OwnErrors+b.OwnErrors, sum.Children+b.Children
			sum.Duration, sum.Self = sum.Duration+b.Duration, sum.Self+b.Self
		default:
			out = append(out, b)
		}
	}
	return out
}

func (in *incident) covers(t int64) bool { return in.from <= t && t <= in.to }

// answered is the share of client spans since a time under which the peer recorded a span.
func (a *activity) answered(since int64) float64 {
	calls, answers := 0, 0
	for _, b := range a.buckets {
		if b.Time >= since {
			calls, answers = calls+b.Count, answers+b.Children
		}
	}
	return float64(answers) / float64(max(calls, 1))
}

func (book *spanBook) add(a *activity, k kind, subject *service, seconds func(telemetry.SpanBucket) float64) {
	g := gauge{floor: spanFloor, bursty: true, times: make([]int64, len(a.buckets)), values: make([]float64, len(a.buckets))}
	for i, b := range a.buckets {
		g.times[i], g.values[i] = b.Time, max(seconds(b), 0)/float64(b.Count)
	}
	book.tracks = append(book.tracks, &track{gauge: g, kind: k, finding: finding{
		kind: k, subject: subject, observer: a.service, name: a.name, origin: a.origin, unit: unit{symbol: "s", factor: 1, spans: true},
		plot: func() ([]int64, []float64) { return g.times, g.values },
	}})
}

func (a *activity) tally(count func(telemetry.SpanBucket) int) tally {
	events := make([]event, len(a.buckets))
	for i, b := range a.buckets {
		events[i] = event{b.Time, float64(count(b))}
	}
	return newTally(events)
}

func spanCount(b telemetry.SpanBucket) int { return b.Count }

// failures finds where errors begin, and where they only pass through.
func (book *spanBook) failures(in *incident) []*finding {
	var found []*finding
	for _, a := range book.activities {
		if !slices.ContainsFunc(a.buckets, func(b telemetry.SpanBucket) bool { return b.Errors > 0 }) {
			continue
		}
		if f := in.spanFailure(a, func(b telemetry.SpanBucket) int { return b.OwnErrors }); f != nil {
			f.kind = ownErrors
			if a.peer != nil {
				f.kind, f.subject = a.callFailure(f.onset), a.peer
			}
			found = append(found, f)
		}
		if a.entry && a.peer == nil {
			if f := in.spanFailure(a, func(b telemetry.SpanBucket) int { return b.Errors }); f != nil {
				found = append(found, f)
			}
		}
	}
	return found
}

// callFailure says how calls fail when no span of the peer's does.
func (a *activity) callFailure(onset int64) kind {
	switch traced, failed := a.answered(math.MinInt64), a.failedShare(onset); {
	case traced == 0:
		return failures
	case 1-a.answered(onset) > failed/2:
		return unanswered
	default:
		return rejected
	}
}

func (a *activity) failedShare(since int64) float64 {
	_, failed := a.tally(func(b telemetry.SpanBucket) int { return b.OwnErrors }).around(since)
	_, all := a.tally(spanCount).around(since)
	return failed / max(all, 1)
}

func (in *incident) spanFailure(a *activity, failed func(telemetry.SpanBucket) int) *finding {
	r := in.surge(a.tally(failed), a.tally(spanCount).around, errorFloor)
	if r.effect <= 0 {
		return nil
	}
	return &finding{
		rise: r, kind: failures, subject: a.service, observer: a.service, name: a.name, origin: a.origin,
		unit: unit{symbol: "ratio", factor: 1, spans: true},
		plot: func() (times []int64, shares []float64) {
			for _, b := range a.buckets {
				times, shares = append(times, b.Time), append(shares, float64(failed(b))/float64(b.Count))
			}
			return times, shares
		},
	}
}

func (in *incident) surge(events tally, per exposure, floor float64) rise {
	return events.surge(per, in.alerted-latest, in.to, in.paged()-minute/2, floor)
}

// lostCalls finds operations that stopped making a call they used to make: requests end early.
func (book *spanBook) lostCalls(in *incident) []*finding {
	type step struct{ service, parent, name string }
	parents, children, origins := map[[2]string][]event{}, map[step][]event{}, map[step]telemetry.Origin{}
	for _, op := range in.data.Operations {
		own, key := [2]string{op.Service, op.Name}, step{op.ParentService, op.ParentName, op.Name}
		for _, b := range op.Buckets {
			if e := (event{b.Time, float64(b.Count)}); in.covers(b.Time) {
				parents[own] = append(parents[own], e)
				// A missing child in another service says more of that service than of this one.
				if op.ParentService == op.Service {
					children[key], origins[key] = append(children[key], e), op.Origin
				}
			}
		}
	}
	var found []*finding
	totals := map[[2]string]tally{}
	for key, events := range children {
		parent := [2]string{key.service, key.parent}
		if _, ok := totals[parent]; !ok {
			totals[parent] = newTally(parents[parent])
		}
		if r, _ := newTally(events).fall(totals[parent], in.alerted-latest, in.to); r.effect > 0 {
			s := in.graph.service(key.service)
			found = append(found, &finding{rise: r, kind: lostCalls, subject: s, observer: s, name: key.parent + " → " + key.name, origin: origins[key]})
		}
	}
	return found
}
