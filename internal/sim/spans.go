package sim

import (
	"fmt"

	"github.com/agent99/agent99/internal/telemetry"
)

// operations returns the spans: one at the entry, and for each call a client span with, where the
// callee is traced, a server span under it.
func (r recording) operations() []telemetry.Operation {
	var list []telemetry.Operation
	add := func(op telemetry.Operation, total func(*frame) telemetry.SpanBucket) {
		op.Step, op.Buckets = step.Milliseconds(), make([]telemetry.SpanBucket, 0, len(r.frames))
		op.Origin.Query = fmt.Sprintf("spans{service=%q, name=%q}", op.Service, op.Name)
		origin := r.origin.UnixMilli()
		for _, f := range r.frames {
			if b := total(f); b.Count > 0 {
				b.Time = origin + int64(f.tick)*op.Step
				op.Buckets = append(op.Buckets, b)
			}
		}
		if len(op.Buckets) > 0 {
			list = append(list, op)
		}
	}
	add(telemetry.Operation{Service: services[frontend].name, Name: services[frontend].operation}, func(f *frame) telemetry.SpanBucket {
		entry := &f.served[frontend]
		return entry.spans(entry.requests, entry.errors)
	})
	for i, c := range calls {
		caller, callee := services[c.from], services[c.to]
		add(telemetry.Operation{
			Service: caller.name, Name: callee.operation, ParentService: caller.name, ParentName: caller.operation, Peer: callee.name,
		}, func(f *frame) telemetry.SpanBucket { return f.clientSpans(i) })
		if callee.role == app {
			add(telemetry.Operation{
				Service: callee.name, Name: callee.operation, ParentService: caller.name, ParentName: callee.operation,
			}, func(f *frame) telemetry.SpanBucket {
				return f.served[c.to].spans(f.called[i].arrived, f.called[i].passedOn)
			})
		}
	}
	return list
}

// spans totals the server spans of some of a service's requests.
func (s *served) spans(count, errors int) telemetry.SpanBucket {
	return telemetry.SpanBucket{
		Count: count, Errors: errors, OwnErrors: (errors*s.ownErrors + s.errors/2) / max(1, s.errors),
		Duration: float64(count) * s.mean, Self: float64(count) * s.self,
		Children: s.children * count / max(1, s.requests),
	}
}

func (f *frame) clientSpans(i int) telemetry.SpanBucket {
	c := &f.called[i]
	b := telemetry.SpanBucket{Count: c.count, Errors: c.errors, OwnErrors: c.errors, Duration: float64(c.count) * c.mean}
	b.Self = b.Duration
	if callee := calls[i].to; services[callee].role == app {
		b.Children, b.OwnErrors = c.arrived, c.errors-c.passedOn
		b.Self = max(0, b.Duration-float64(c.arrived)*f.served[callee].mean)
	}
	return b
}
