package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

// background is what the shop logs on any day, including errors that nobody has got round to.
var background = map[int][]line{
	frontend:       {{"GET /favicon-32.png 404 in 2 ms", false, 9}, {"client closed the connection before the response was sent", true, 1.5}},
	recommendation: {{"cache miss for user 48213, computing from scratch", false, 25}},
	cart:           {{"session 7f3a9c1e expired, starting an empty cart", false, 6}},
	ads:            {{"failed to refresh campaign 1182: timeout after 500 ms, keeping the cached copy", true, 0.4}},
	payment:        {{"card declined for order 90412: insufficient funds", true, 2}},
	email:          {{"message 55120 bounced: mailbox is full", true, 0.3}},
	reports:        {{"wrote partition 17 of 64 in 8.2 s", false, 1.5}},
	postgres:       {{"checkpoint complete: wrote 412 buffers", false, 0.05}},
}

// logKey identifies a pattern. Its text may hold {peer}, which stands for a service's name.
type logKey struct {
	service, peer int
	text          string
	isError       bool
}

// logbook totals lines into patterns, in the order they first appear.
type logbook struct {
	recording
	now      int64
	index    map[logKey]int
	patterns []telemetry.LogPattern
}

func (r recording) logs() []telemetry.LogPattern {
	book := &logbook{recording: r, index: map[logKey]int{}}
	for _, f := range r.frames {
		book.now = r.timeOf(f.tick).UnixMilli()
		n := r.noise(f.tick, forLogs)
		for s := range services {
			book.writeOwn(f, s, &n)
		}
		for i := range calls {
			book.writeCall(f, i)
		}
		book.writeStarts(f)
	}
	return book.patterns
}

func (b *logbook) write(key logKey, count int) {
	if count == 0 || !b.collected(key.service) {
		return
	}
	i, ok := b.index[key]
	if !ok {
		i, b.index[key] = len(b.patterns), len(b.patterns)
		service, text := services[key.service].name, strings.ReplaceAll(key.text, "{peer}", services[key.peer].name)
		b.patterns = append(b.patterns, telemetry.LogPattern{
			Service: service, Template: telemetry.Template(text), Example: text, Error: key.isError, Step: step.Milliseconds(),
			Origin: telemetry.Origin{Query: fmt.Sprintf("logs{service=%q}", service)},
		})
	}
	p := &b.patterns[i]
	if last := len(p.Buckets) - 1; last >= 0 && p.Buckets[last].Time == b.now {
		p.Buckets[last].Count += count
		return
	}
	p.Buckets = append(p.Buckets, telemetry.LogBucket{Time: b.now, Count: count})
}

func (b *logbook) writeOwn(f *frame, s int, n *noise) {
	c, served := &f.of[s], &f.served[s]
	for _, l := range c.says {
		b.write(logKey{service: s, text: l.text, isError: l.isError}, int(l.times))
	}
	if !c.running() {
		return
	}
	for _, l := range background[s] {
		b.write(logKey{service: s, text: l.text, isError: l.isError}, n.count(l.times*f.traffic))
	}
	if services[s].role != app {
		return
	}
	b.write(logKey{service: s, text: "request 4be1c07d completed in 23 ms"}, served.requests-served.errors)
	complaint := c.complaint
	if complaint == "" {
		complaint = "request 9d02f6aa aborted: context canceled"
	}
	b.write(logKey{service: s, text: complaint, isError: true}, served.ownErrors)
}

// writeCall logs a failed call as its caller would: with what the caller can see of the reason.
func (b *logbook) writeCall(f *frame, i int) {
	call, result := calls[i], &f.called[i]
	say := func(text string, count int) { b.write(logKey{call.from, call.to, text, true}, count) }
	if services[call.to].role == external {
		say("call to {peer} failed: HTTP 503 Service Unavailable", result.passedOn)
	} else {
		say("call to {peer} failed: internal error", result.passedOn)
	}
	switch rest := result.errors - result.passedOn; {
	case f.of[call.to].presence == exited:
		say("call to {peer} failed: dial tcp 10.43.7.21: connect: connection refused", rest)
	case f.of[call.to].presence == untrusted:
		say("call to {peer} failed: tls: failed to verify certificate: x509: certificate has expired or is not yet valid", rest)
	case f.refused[i] > 0:
		say("call to {peer} failed: InvalidArgument: field amount has the wrong type", rest)
		b.write(logKey{call.to, call.from, "rejected a request from {peer}: field amount has the wrong type", true}, rest)
	default:
		say("call to {peer} failed: deadline exceeded", rest)
	}
}

// writeStarts logs the new instances of deploys and runbooks.
func (b *logbook) writeStarts(f *frame) {
	start := func(s int, at time.Time) {
		if b.tickAt(at) == f.tick {
			b.write(logKey{service: s, text: services[s].runtime.started}, baseReplicas)
		}
	}
	for _, c := range b.changes {
		if c.description == "" {
			start(c.service, b.origin.Add(c.at))
		}
	}
	for _, a := range b.actions {
		for s := range services {
			if a.is(a.Runbook, s) {
				start(s, a.At.Add(takesEffect))
			}
		}
	}
}
