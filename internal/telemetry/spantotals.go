package telemetry

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"time"
)

// Span is one raw span.
type Span struct {
	TraceID, ID, ParentID string
	Service, Name         string
	// Peer is the dependency that a client span called, when it names one.
	Peer     string
	Start    time.Time
	Duration time.Duration
	Failed   bool
}

// SpanTotals turns spans, in any order, into operations. It keeps 40 bytes for each span, and is
// not safe for concurrent use.
type SpanTotals struct {
	step  int64
	seed  maphash.Seed
	spans []packedSpan
	names []spanName
	index map[spanName]int32
}

type spanName struct{ service, name, peer string }

// packedSpan holds hashes for ids, and microseconds for times. A root's parent is zero.
type packedSpan struct {
	id, parent uint64
	start, end int64
	name       int32
	failed     bool
}

// NewSpanTotals returns totals with buckets of the given width.
func NewSpanTotals(step time.Duration) *SpanTotals {
	return &SpanTotals{step: max(step.Milliseconds(), 1), seed: maphash.MakeSeed(), index: map[spanName]int32{}}
}

// Add takes one span.
func (t *SpanTotals) Add(s Span) {
	name, ok := t.index[spanName{s.Service, s.Name, s.Peer}]
	if !ok {
		name = int32(len(t.names))
		t.names = append(t.names, spanName{strings.Clone(s.Service), strings.Clone(s.Name), strings.Clone(s.Peer)})
		t.index[t.names[name]] = name
	}
	start := s.Start.UnixMicro()
	t.spans = append(t.spans, packedSpan{
		id: t.hash(s.TraceID, s.ID), parent: t.hash(s.TraceID, s.ParentID),
		start: start, end: start + max(s.Duration.Microseconds(), 0), name: name, failed: s.Failed,
	})
}

func (t *SpanTotals) hash(trace, id string) uint64 {
	if id == "" {
		return 0
	}
	return maphash.Comparable(t.seed, [2]string{trace, id})
}

// family is what a span's relatives add to it.
type family struct {
	// covered is the time spent in children, counting overlaps once, and until is where it ends so far.
	covered, until int64
	parentName     int32
	// childName is that of the last child.
	childName   int32
	children    int32
	childFailed bool
}

// families links the spans, which must be in order of their start.
func (t *SpanTotals) families() []family {
	position := make(map[uint64]int32, len(t.spans))
	families := make([]family, len(t.spans))
	for i, s := range t.spans {
		if s.id != 0 {
			position[s.id] = int32(i)
		}
		families[i] = family{until: s.start, parentName: -1}
	}
	for i, s := range t.spans {
		p, ok := position[s.parent]
		if !ok || int(p) == i {
			continue
		}
		parent, f := t.spans[p], &families[p]
		families[i].parentName = parent.name
		f.children++
		f.childName = s.name
		f.childFailed = f.childFailed || s.failed
		if from, to := max(s.start, f.until), min(s.end, parent.end); to > from {
			f.covered += to - from
			f.until = to
		}
	}
	return families
}

// Operations returns the totals, by service and name. A span whose parent is absent counts as a root.
func (t *SpanTotals) Operations() []Operation {
	slices.SortFunc(t.spans, func(a, b packedSpan) int { return cmp.Compare(a.start, b.start) })
	var out []Operation
	type place struct {
		name, parent int32
		peer         string
	}
	index := map[place]int{}
	for i, f := range t.families() {
		s := t.spans[i]
		key := place{s.name, f.parentName, t.peer(s, f)}
		at, ok := index[key]
		if !ok {
			at = len(out)
			index[key] = at
			out = append(out, t.operation(s.name, f.parentName, key.peer))
		}
		out[at].add(s, f)
	}
	slices.SortFunc(out, func(a, b Operation) int {
		x, y := a.key(), b.key()
		return slices.Compare(x[:], y[:])
	})
	return out
}

// peer returns the dependency that a span called. A span that names none is a client span all the
// same when it lies inside its own service and its only child is in another.
func (t *SpanTotals) peer(s packedSpan, f family) string {
	own := t.names[s.name]
	if own.peer != "" || f.children != 1 || f.parentName < 0 || t.names[f.parentName].service != own.service {
		return own.peer
	}
	if callee := t.names[f.childName].service; callee != own.service {
		return callee
	}
	return ""
}

func (t *SpanTotals) operation(name, parent int32, peer string) Operation {
	n := t.names[name]
	op := Operation{Service: n.service, Name: n.name, Peer: peer, Step: t.step}
	if parent >= 0 {
		op.ParentService, op.ParentName = t.names[parent].service, t.names[parent].name
	}
	return op
}

func (o *Operation) add(s packedSpan, f family) {
	start := floorTo(s.start/1000, o.Step)
	if last := len(o.Buckets) - 1; last < 0 || o.Buckets[last].Time != start {
		o.Buckets = append(o.Buckets, SpanBucket{Time: start})
	}
	b := &o.Buckets[len(o.Buckets)-1]
	b.Count++
	b.Children += int(f.children)
	b.Duration += float64(s.end-s.start) / 1e6
	b.Self += float64(s.end-s.start-f.covered) / 1e6
	if s.failed {
		b.Errors++
		if !f.childFailed {
			b.OwnErrors++
		}
	}
}

// EdgesOf returns the dependencies that operations show, once each.
func EdgesOf(operations []Operation) []Edge {
	var edges []Edge
	for _, op := range operations {
		if op.ParentService != "" && op.ParentService != op.Service {
			edges = append(edges, Edge{op.ParentService, op.Service})
		}
		if op.Peer != "" && op.Peer != op.Service {
			edges = append(edges, Edge{op.Service, op.Peer})
		}
	}
	return distinct(edges)
}
