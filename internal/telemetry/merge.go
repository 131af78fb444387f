package telemetry

import (
	"slices"
	"sort"
)

// Merge adds other to d. Where both hold the same series, operation or pattern, other's values
// stand for the time that they cover. It writes to no slice of either, so merging into an empty
// Data makes a copy that can be masked and merged into freely.
func (d *Data) Merge(other *Data) {
	if other == nil {
		return
	}
	if d.Source == "" {
		d.Source = other.Source
	}
	if from := other.Range.From; !from.IsZero() && (d.Range.From.IsZero() || from.Before(d.Range.From)) {
		d.Range.From = from
	}
	if other.Range.To.After(d.Range.To) {
		d.Range.To = other.Range.To
	}
	d.Series = mergeBy(d.Series, other.Series, Series.key, mergeSeries)
	d.Operations = mergeBy(d.Operations, other.Operations, Operation.key, func(old, latest Operation) Operation {
		old.Step, old.Buckets = mergeBuckets(old.Step, old.Buckets, latest.Step, latest.Buckets, func(b SpanBucket) int64 { return b.Time })
		return old
	})
	d.Logs = mergeBy(d.Logs, other.Logs, LogPattern.key, func(old, latest LogPattern) LogPattern {
		old.Step, old.Buckets = mergeBuckets(old.Step, old.Buckets, latest.Step, latest.Buckets, func(b LogBucket) int64 { return b.Time })
		return old
	})
	d.Changes = mergeBy(d.Changes, other.Changes, Change.key, func(old, _ Change) Change { return old })
	d.Workloads = mergeBy(d.Workloads, other.Workloads, Workload.key, func(_, latest Workload) Workload { return latest })
	d.Edges = distinct(slices.Concat(d.Edges, other.Edges))
	d.BlindSpots = distinct(slices.Concat(d.BlindSpots, other.BlindSpots))
	d.Calls = slices.Concat(d.Calls, other.Calls)
}

func (s Series) key() [3]string     { return [3]string{s.Service, s.Metric, s.Peer} }
func (p LogPattern) key() [2]string { return [2]string{p.Service, p.Template} }
func (w Workload) key() [2]string   { return [2]string{w.Service, w.Host} }

func (o Operation) key() [5]string {
	return [5]string{o.Service, o.Name, o.ParentService, o.ParentName, o.Peer}
}

type changeKey struct {
	second               int64
	service, description string
	kind                 ChangeKind
}

func (c Change) key() changeKey { return changeKey{c.Time.Unix(), c.Service, c.Description, c.Kind} }

// mergeBy joins each of added to the one of held that has its key, or else appends it.
func mergeBy[T any, K comparable](held, added []T, key func(T) K, join func(old, latest T) T) []T {
	if len(added) == 0 {
		return held
	}
	out := append(make([]T, 0, len(held)+len(added)), held...)
	index := make(map[K]int, len(held))
	for i, v := range held {
		index[key(v)] = i
	}
	for _, v := range added {
		if i, ok := index[key(v)]; ok {
			out[i] = join(out[i], v)
		} else {
			out = append(out, v)
		}
	}
	return out
}

func mergeSeries(old, latest Series) Series {
	if len(latest.Times) == 0 {
		return old
	}
	from, to := within(old.Times, func(t int64) int64 { return t }, latest.Times[0], latest.Times[len(latest.Times)-1])
	old.Times = slices.Concat(old.Times[:from], latest.Times, old.Times[to:])
	old.Values = slices.Concat(old.Values[:from], latest.Values, old.Values[to:])
	return old
}

// mergeBuckets splices buckets of one width. Those of two widths cannot be mixed, so the ones that
// cover more time are kept.
func mergeBuckets[B any](oldStep int64, old []B, step int64, latest []B, at func(B) int64) (int64, []B) {
	if len(latest) == 0 {
		return oldStep, old
	}
	first, last := at(latest[0]), at(latest[len(latest)-1])
	if oldStep == step {
		from, to := within(old, at, first, last)
		return step, slices.Concat(old[:from], latest, old[to:])
	}
	if len(old) > 0 && at(old[len(old)-1])-at(old[0]) > last+step-first {
		return oldStep, old
	}
	return step, latest
}

// within returns the bounds of the items from first to last inclusive.
func within[T any](items []T, at func(T) int64, first, last int64) (from, to int) {
	from = sort.Search(len(items), func(i int) bool { return at(items[i]) >= first })
	to = sort.Search(len(items), func(i int) bool { return at(items[i]) > last })
	return from, max(from, to)
}

// distinct drops repeats in place, keeping the order.
func distinct[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	return slices.DeleteFunc(items, func(v T) bool {
		repeat := seen[v]
		seen[v] = true
		return repeat
	})
}
