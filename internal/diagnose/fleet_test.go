package diagnose_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/telemetry"
)

// A fleet is a random system with one fault, as an untidy Prometheus would show it. Unlike the shop
// it has idle services, databases, nodes, bursts, drift and gaps, none of which is the fault.
type fleet struct {
	*rand.Rand
	telemetry.Data
	alerts  []alert.Alert
	members []*member
	culprit *member
	fault   string
	// Times are in seconds from the first point.
	step, began, ended, length int
	// severity scales the fault, from 1 to 4.
	severity float64
	raw      bool
}

// member is a service, or a database or node that reports only its resources.
type member struct {
	name                            string
	serves                          bool
	callees                         map[*member]float64
	rate, work, cpu, memory, drift  float64
	sockets, disk, bursts, tailness float64
	// exposed is the share of its requests that reach the culprit, and usual its healthy latency.
	exposed, usual float64
}

var faults = []string{"cpu", "memory", "disk", "sockets", "delay", "loss", "kill", "logged", "traced", "none"}

const epoch = 1772370000

func pick[T any](r *rand.Rand, of ...T) T { return of[r.IntN(len(of))] }

// between is uniform in the logarithm.
func (f *fleet) between(low, high float64) float64 { return low * math.Pow(high/low, f.Float64()) }

func (f *fleet) noise(sigma float64) float64 { return math.Exp(sigma * f.NormFloat64()) }

func (f *fleet) millis(second int) int64 { return int64(epoch+second) * 1000 }

func newFleet(seed uint64) *fleet {
	r := rand.New(rand.NewPCG(seed, 99))
	f := &fleet{Rand: r, fault: faults[seed%uint64(len(faults))], step: pick(r, 1, 5, 15, 30, 60), raw: r.IntN(3) == 0}
	f.began, f.severity = max(pick(r, 120, 360, 720, 1800), 5*f.step), f.between(1, 4)
	alerted := f.began + pick(r, 0, 0, 60, 180)
	f.length = alerted + pick(r, 120, 360, 720, 1800)
	f.ended = alerted + pick(r, 120, 300, 3600, 3600, 3600)
	f.Range = telemetry.Range{From: time.UnixMilli(f.millis(0)), To: time.UnixMilli(f.millis(f.length))}
	f.build()
	f.alerts = []alert.Alert{{StartsAt: time.UnixMilli(f.millis(alerted)), Service: pick(r, "", f.members[0].name)}}
	linked, traced, logged := r.IntN(2) == 0, r.IntN(4) == 0 || f.fault == "traced", r.IntN(3) == 0 || f.fault == "logged"
	for i, m := range f.members {
		f.resources(m)
		if !m.serves {
			continue
		}
		f.requests(m)
		for _, callee := range f.members[i:] {
			if linked && m.callees[callee] > 0 {
				f.Edges = append(f.Edges, telemetry.Edge{Caller: m.name, Callee: callee.name})
			}
			if traced && m.callees[callee] > 0 && callee.serves {
				f.spans(m, callee)
			}
		}
		if logged {
			f.logs(m)
		}
	}
	return f
}

func (f *fleet) add(kind string) *member {
	m := &member{
		name: fmt.Sprint(kind, "-", len(f.members)), serves: kind == "svc", callees: map[*member]float64{},
		work: f.between(0.002, 0.04), cpu: f.between(0.001, 0.01), memory: f.between(1e7, 8e8), drift: pick(f.Rand, 0, 0, 0.03, 0.1, 0.4),
		sockets: f.between(3, 40), disk: pick(f.Rand, 0, 0, f.between(1e3, 1e6)), bursts: pick(f.Rand, 0, 0.01, 0.04), tailness: f.between(0.05, 0.5),
	}
	f.members = append(f.members, m)
	return m
}

// build lays out the calls, always from an earlier member to a later one, and chooses a busy culprit.
func (f *fleet) build() {
	f.add("svc").rate = f.between(10, 200)
	var busy []*member
	for i := range pick(f.Rand, 6, 12, 30) {
		m := f.add("svc")
		for range pick(f.Rand, 1, 1, 2) {
			share := pick(f.Rand, 1, 1, 0.5, 0.2, 0.005)
			if i == 0 {
				share = 1
			}
			f.members[f.IntN(i+1)].callees[m] = share
		}
		for _, caller := range f.members {
			m.rate += caller.rate * caller.callees[m]
		}
		if m.rate >= 0.15*f.members[0].rate {
			busy = append(busy, m)
		}
	}
	for _, m := range f.members {
		if kind := pick(f.Rand, "", "", "", "db", "db", "sidecar", "node"); kind != "" {
			extra := f.add(kind)
			if extra.rate = m.rate; kind == "db" {
				m.callees[extra], extra.disk = 1, f.between(1e4, 5e6)
			} else if kind == "node" {
				extra.cpu, extra.memory = f.between(0.5, 3), f.between(4e9, 2e10)
			}
		}
	}
	f.culprit = pick(f.Rand, busy...)
	f.culprit.exposed = 1
	for i, m := range slices.Backward(f.members) {
		m.usual = m.work
		for _, callee := range f.members[i:] {
			m.usual, m.exposed = m.usual+m.callees[callee]*callee.usual, min(1, m.exposed+m.callees[callee]*callee.exposed)
		}
	}
}

// effect is what the fault does to the culprit once it is in full.
type effect struct{ cores, bytes, disk, sockets, seconds, tail, errors float64 }

func (f *fleet) effect() effect {
	s, work := f.severity, f.culprit.work
	return map[string]effect{
		"cpu":     {cores: 0.25 * s, seconds: work * s, tail: 0.02 * s},
		"memory":  {cores: 0.1 * s, bytes: 1.5e8 * s, seconds: work * s / 4},
		"disk":    {cores: 0.05 * s, disk: 2e7 * s, seconds: work * s / 8},
		"sockets": {cores: 0.03 * s, sockets: 25 * s, seconds: work * s / 2},
		"delay":   {seconds: 0.1 * s, sockets: 2},
		"loss":    {seconds: 0.005 * s, tail: 0.3 * s, errors: 0.005 * s, sockets: 2},
		"kill":    {errors: 1},
	}[f.fault]
}

// felt is how much of the fault a rate over the last 30 s shows.
func (f *fleet) felt(second int) float64 {
	return min(1, max(0, float64(min(second-f.began, f.ended+30-second))/30))
}

// load rises and falls a little, in all services together.
func (f *fleet) load(second int) float64 { return 1 + 0.15*math.Sin(float64(second)/200+f.severity*9) }

// series samples a value once a scrape, and repeats it at finer steps as a range query does. A
// counter is saved as it is stored, and restarts from zero when a killed pod is back.
func (f *fleet) series(m *member, name string, counter bool, value func(second int) float64) {
	const scrape = 15
	s, total, v, next := telemetry.Series{Service: m.name, Metric: name}, 0.0, 0.0, 0
	if counter {
		total = 1e4 * value(0)
	}
	for second := 0; second <= f.length-f.IntN(3)*min(f.step, 5); second += f.step {
		if m == f.culprit && f.fault == "kill" && second >= f.began && second < f.ended {
			total = 0
			continue
		}
		if second >= next {
			if v, next = value(second), second+scrape; counter && !math.IsNaN(v) {
				total += v * float64(max(scrape, f.step))
			}
		}
		if counter {
			s.Times, s.Values = append(s.Times, f.millis(second)), append(s.Values, total)
		} else if !math.IsNaN(v) {
			s.Times, s.Values = append(s.Times, f.millis(second)), append(s.Values, v)
		}
	}
	if len(s.Times) > 0 {
		f.Series = append(f.Series, s)
	}
}

// bursty returns 1, or now and then a factor up to most that lasts for a minute.
func (f *fleet) bursty(chance, most float64) func(second int) float64 {
	until, factor := -1, 1.0
	return func(second int) float64 {
		if second > until {
			if factor = 1; f.Float64() < chance {
				until, factor = second+60, f.between(1.5, most)
			}
		}
		return factor
	}
}

func (f *fleet) named(short, raw string) string {
	if f.raw {
		return raw
	}
	return short
}

func (f *fleet) resources(m *member) {
	var e effect
	if m == f.culprit {
		e = f.effect()
	}
	cost, job, flush := f.between(2e-4, 3e-3), f.bursty(m.bursts, 20), f.bursty(0.03, 50)
	f.series(m, f.named("cpu", "container_cpu_usage_seconds_total"), f.raw, func(t int) float64 {
		return (min(m.cpu*job(t), m.cpu+0.2) + min(m.rate*cost, 0.4)*f.load(t) + e.cores*f.felt(t)) * f.noise(0.12)
	})
	f.series(m, f.named("mem", "container-memory-working-set-bytes"), false, func(t int) float64 {
		return (m.memory*(1+m.drift*float64(t)/1800) + e.bytes*f.felt(t)) * f.noise(0.01)
	})
	f.series(m, f.named("diskio", "container_fs_writes_bytes_total"), f.raw, func(t int) float64 {
		return m.disk*flush(t)*f.noise(0.6) + e.disk*f.felt(t)
	})
	waiting := m.exposed * min(0.3*m.rate*(f.effect().seconds+0.2*f.effect().tail), 20)
	f.series(m, f.named("socket", "container_sockets"), false, func(t int) float64 {
		return math.Round(m.sockets*f.noise(0.05) + (e.sockets+waiting)*f.felt(t))
	})
	if f.raw {
		f.series(m, "container_memory_failures_total", true, func(t int) float64 { return 50 * job(t) * f.noise(0.8) })
		f.series(m, "container_memory_cache", false, func(t int) float64 { return 1e6 + m.disk*float64(t) })
		f.series(m, "container_spec_cpu_shares", false, func(int) float64 { return 1024 })
	}
}

func (f *fleet) requests(m *member) {
	e, stall := f.effect(), f.bursty(m.bursts, 10)
	// The fewer the requests, the noisier all that is worked out from them.
	sampling, background := min(0.8, 0.03+0.15/math.Sqrt(m.rate)), pick(f.Rand, 0, 0, 0.002)
	rate := func(t int) float64 { return m.rate * f.load(t) }
	latency := func(t int, added float64) float64 {
		if f.Float64() > 30*m.rate {
			return math.NaN()
		}
		return (m.usual + added*f.felt(t)) * f.noise(sampling)
	}
	f.series(m, f.named(pick(f.Rand, "workload", "load"), "istio_request_duration_milliseconds_count"), f.raw, rate)
	f.series(m, f.named("error", "istio_request_errors_total"), f.raw, func(t int) float64 {
		return math.Floor(15*rate(t)*(background*f.noise(1)+e.errors*m.exposed*f.felt(t))+f.Float64()) / 15
	})
	if f.raw {
		f.series(m, "istio_request_duration_milliseconds_sum", true, func(t int) float64 {
			return 1000 * rate(t) * latency(t, m.exposed*(e.seconds+0.2*e.tail))
		})
		return
	}
	f.series(m, "latency-50", false, func(t int) float64 { return latency(t, e.seconds*m.exposed*m.exposed) })
	f.series(m, "latency-90", false, func(t int) float64 {
		return 2 * latency(t, (e.seconds+e.tail)*min(1, 4*m.exposed)) * stall(t) * f.noise(m.tailness)
	})
}

// spans are server spans alone, so time on the network counts as the caller's own.
func (f *fleet) spans(caller, m *member) {
	const step = 15
	e := f.effect()
	op := telemetry.Operation{Service: m.name, Name: "handle", ParentService: caller.name, ParentName: "handle", Step: step * 1000}
	for t := 0; t < f.length; t += step {
		n, felt := math.Floor(min(caller.rate*caller.callees[m], 10)*step*f.load(t)+f.Float64()), math.Ceil(f.felt(t+1))
		added, failing := (e.seconds+0.2*e.tail)*felt, e.errors*felt
		if f.fault == "traced" {
			failing = 0.2 * f.severity * felt
		}
		b := telemetry.SpanBucket{Time: f.millis(t), Count: int(n), Errors: int(n * failing * m.exposed), Self: n * m.work * f.noise(0.2), Duration: n * (m.usual + added*m.exposed) * f.noise(0.2)}
		switch network := f.fault == "delay" || f.fault == "loss"; {
		case m == f.culprit && f.fault == "kill" && felt > 0:
			continue
		case m == f.culprit && network:
			b.OwnErrors, b.Self = b.Errors, b.Self+n*added*min(1, float64(len(m.callees)))
		case m == f.culprit:
			b.OwnErrors, b.Self = b.Errors, b.Self+n*added
		case network:
			b.Self += n * added * m.callees[f.culprit]
		case f.fault == "kill" && m.callees[f.culprit] > 0:
			b.OwnErrors = b.Errors
		}
		if n > 0 {
			op.Buckets = append(op.Buckets, b)
		}
	}
	if len(op.Buckets) > 0 {
		f.Operations = append(f.Operations, op)
	}
}

func (f *fleet) logs(m *member) {
	const step = 15
	write := func(template string, isError bool, perSecond func(int) float64) {
		p := telemetry.LogPattern{Service: m.name, Template: template, Error: isError, Step: step * 1000}
		for t := 0; t < f.length; t += step {
			if n := int(perSecond(t)*step + f.Float64()); n > 0 {
				p.Buckets = append(p.Buckets, telemetry.LogBucket{Time: f.millis(t), Count: n})
			}
		}
		if len(p.Buckets) > 0 {
			f.Logs = append(f.Logs, p)
		}
	}
	chronic := pick(f.Rand, 0, 0.01, 0.3)
	write("served request", false, func(t int) float64 { return m.rate * f.load(t) })
	write("ERROR cannot export metrics", true, func(int) float64 { return chronic * f.noise(0.7) })
	switch {
	case m == f.culprit && f.fault == "logged":
		write("ERROR null pointer in handler", true, func(t int) float64 { return 0.1 * f.severity * m.rate * f.felt(t) })
	case m.callees[f.culprit] > 0:
		write("ERROR call failed", true, func(t int) float64 { return f.effect().errors * m.rate * m.exposed * f.felt(t) })
	}
}
