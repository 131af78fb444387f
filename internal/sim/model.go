package sim

import (
	"math"
	"time"
)

// step is the resolution of all telemetry.
const step = 15 * time.Second

// presence is whether a service answers.
type presence int

const (
	serving   presence = iota
	exited             // connections are refused
	hung               // connections are accepted and never answered
	untrusted          // callers give up during the TLS handshake
)

// condition is the inner state of one service during a tick. A fault changes conditions only; what
// callers see of it follows from the model.
type condition struct {
	presence presence
	// delay is added to each request, in seconds, and failing is the share of them that fail here.
	delay, failing float64
	// cpu, memory and pool are shares of their limits. starved is the share of time spent waiting for the host's CPU.
	cpu, memory, pool, starved float64
	restarts                   float64
	// complaint is logged as an error by each request that fails here.
	complaint string
	says      []line
}

func (c *condition) running() bool { return c.presence != exited && c.presence != hung }

// line is a log line, and how many times a tick it is written.
type line struct {
	text    string
	isError bool
	times   float64
}

// conditions is the inner state of the shop during a tick.
type conditions struct {
	of [serviceCount]condition
	// traffic multiplies the ordinary rate of requests.
	traffic float64
	// refused is the share of each call that the callee answers with a client error, which fails
	// the caller's span and not its own.
	refused [callCount]float64
}

// timing describes a distribution of durations, in seconds.
type timing struct{ mean, p50, p99 float64 }

// beyond is the share of durations above limit, were they log-normal.
func (t timing) beyond(limit float64) float64 {
	if t.p99 < limit/2 {
		return 0
	}
	sigma := max(0.1, math.Log(t.p99/t.p50)/2.326)
	return math.Erfc(math.Log(limit/t.p50)/sigma/math.Sqrt2) / 2
}

// served is what one service did during a tick.
type served struct {
	timing
	self                        float64
	failure, ownFailure         float64
	requests, errors, ownErrors int
	children                    int
}

// called is what came of one call during a tick.
type called struct {
	timing
	// reach is the mean number of these calls that a request got far enough to make.
	reach             float64
	failure, timedOut float64
	// arrived counts the calls that the callee handled, and passedOn the errors that it returned.
	count, arrived, errors, passedOn int
}

// frame is everything that happened during one tick.
type frame struct {
	conditions
	tick   int
	served [serviceCount]served
	called [callCount]called
}

const (
	networkDelay    = 0.0006
	ordinaryFailure = 0.0004
)

// frame computes a tick. It reads only actions from before the tick began, so the past never changes.
func (w *World) frame(tick int, actions []Action) *frame {
	f := &frame{tick: tick}
	n := w.noise(tick, forRequests)
	w.setConditions(f, actions, &n)
	for s := serviceCount - 1; s >= 0; s-- {
		f.serve(s, &n)
	}
	f.flow(w.requestRate*f.traffic*step.Seconds(), &n)
	return f
}

func (w *World) setConditions(f *frame, actions []Action, n *noise) {
	at := time.Duration(f.tick) * step
	f.traffic = (1 + 0.04*wave(at, 47*time.Minute, w.phase)) * n.around(0.015)
	for s := range services {
		phase := w.phase * float64(s+2)
		f.of[s] = condition{
			failing: ordinaryFailure,
			delay:   services[s].work * 0.07 * (1 + wave(at, time.Duration(7+s%4)*time.Minute, phase)),
			memory:  0.36 + 0.05*math.Sin(phase) + 0.015*wave(at, 4*time.Minute, phase),
			pool:    0.2,
			starved: 0.01,
		}
	}
	// Now and then a service stumbles for half a minute, for no reason that matters.
	if blip := w.noise(f.tick>>1, forBlips); blip.uniform() < 0.1 {
		s := int(blip.uniform() * reports)
		f.of[s].delay += services[s].work * 0.5
		f.of[s].failing += 0.003
	}
	if age := at - w.onset; w.fault != nil && !w.healed(at, actions) {
		if age >= 0 {
			w.fault(age, &f.conditions)
		} else if w.prelude != nil {
			w.prelude(-age, &f.conditions)
		}
	}
	for s := range services {
		c := &f.of[s]
		demand := w.cpu[s]
		if services[s].role != batch {
			demand *= f.traffic * baseReplicas / float64(replicasOf(s, actions, w.timeOf(f.tick)))
		}
		// Requests queue as demand nears the limit, and beyond it they are shed.
		c.delay += w.queueing * min(1, max(0, demand-0.75)/0.25)
		c.failing += (1 - 1/max(demand, 1)) / 2
		c.cpu = min(0.995, max(c.cpu, demand)*n.around(0.02))
	}
}

// serve works out a service's latency and chance of failure from its own condition and its callees'.
func (f *frame) serve(s int, n *noise) {
	c, out := &f.of[s], &f.served[s]
	out.self = (services[s].work + c.delay) * n.around(0.03)
	out.mean, out.p50 = out.self, out.self*0.9
	tail := (services[s].work*2.2 + c.delay*0.9) * n.around(0.06)
	out.ownFailure = min(1, c.failing)
	alive := 1 - out.ownFailure
	for i, call := range calls {
		if call.from != s {
			continue
		}
		result := f.place(i)
		// A request does not repeat a call that failed.
		made := alive * (min(call.share, 1) + max(call.share-1, 0)*(1-result.failure))
		result.reach = made
		out.mean += made * result.mean
		if made >= 0.5 {
			out.p50 += made * result.p50
		}
		if made >= 0.02 {
			tail = max(tail, result.p99-min(made, 1)*result.mean)
		}
		if !call.optional {
			alive *= math.Pow(1-min(call.share, 1)*result.failure, max(call.share, 1))
		}
	}
	out.p99, out.failure = out.mean+tail, 1-alive
}

// place works out how a call goes for its caller.
func (f *frame) place(i int) *called {
	call, out := calls[i], &f.called[i]
	switch callee := &f.served[call.to]; f.of[call.to].presence {
	case exited, untrusted:
		out.timing, out.failure = timing{0.002, 0.002, 0.005}, 1
	case hung:
		out.timing, out.failure, out.timedOut = timing{call.timeout, call.timeout, call.timeout}, 1, 1
	default:
		seen := func(d float64) float64 { return min(call.timeout, d+networkDelay) }
		out.timing = timing{seen(callee.mean), seen(callee.p50), seen(callee.p99)}
		out.timedOut = callee.beyond(call.timeout)
		out.failure = 1 - (1-callee.failure)*(1-out.timedOut)*(1-f.refused[i])
	}
	return out
}

// flow sends the tick's visits through the shop and counts what each service and call saw.
func (f *frame) flow(visits float64, n *noise) {
	entry := &f.served[frontend]
	entry.requests = n.count(visits)
	entry.errors = n.among(entry.requests, entry.failure)
	for i, call := range calls {
		caller, callee, out := &f.served[call.from], &f.served[call.to], &f.called[i]
		whole, part := math.Modf(out.reach)
		out.count = int(whole)*caller.requests + n.among(caller.requests, part)
		caller.children += out.count
		if f.of[call.to].presence != serving {
			out.errors = out.count
			continue
		}
		out.arrived = out.count
		out.passedOn = n.among(out.count, callee.failure)
		out.errors = out.passedOn + n.among(out.count-out.passedOn, 1-(1-out.timedOut)*(1-f.refused[i]))
		callee.requests += out.arrived
		callee.errors += out.passedOn
	}
	for s := range f.served {
		out := &f.served[s]
		out.ownErrors = n.among(out.errors, out.ownFailure/out.failure)
	}
}

func (s *served) errorRatio() float64 { return float64(s.errors) / float64(max(1, s.requests)) }
