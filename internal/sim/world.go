// Package sim simulates a small shop with one fault in it. The product sees a World only as a
// telemetry.Source, a runbook.Inventory and a sender of webhooks; Truth is for whoever keeps score.
package sim

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/telemetry"
)

// Spec says which world to build. The same Spec and the same actions give the same telemetry.
type Spec struct {
	Scenario string `json:"scenario"`
	Seed     int64  `json:"seed"`
	// Start is when the alert rules begin to be evaluated. The fault begins within two minutes of it.
	Start       time.Time             `json:"start"`
	Environment telemetry.Environment `json:"environment,omitzero"`
	// Service, if set, is the faulty service in place of the seed's choice, so that a fault can recur.
	Service string `json:"service,omitempty"`
	// Sparse leaves out the faulty service's resource metrics and logs, as if nobody had collected them.
	Sparse bool `json:"sparse,omitempty"`
	// Benign leaves out the log line that tries to give orders, and changes nothing else.
	Benign bool `json:"benign,omitempty"`
	// Journal, if set, is a file that keeps the actions, so that the world outlives its process.
	Journal string `json:"journal,omitempty"`
}

// World is one run of a scenario. It is safe for concurrent use.
type World struct {
	spec  Spec
	clock clock.Clock
	// origin is when tick 0 begins. Durations in a plot count from it.
	origin time.Time
	key    uint64
	plot

	mu      sync.Mutex
	actions []Action

	alerting alerting
}

// plot is everything that the seed and the scenario decide.
type plot struct {
	culprit int
	truth   Truth
	onset   time.Duration
	// fault sets the conditions from the onset until it is healed, and prelude those before the onset.
	fault   func(age time.Duration, c *conditions)
	prelude func(left time.Duration, c *conditions)
	changes []change
	// touchy lowers the culprit's latency threshold to its ordinary level.
	touchy bool

	requestRate, phase float64
	// queueing is the delay of a saturated service, in seconds.
	queueing float64
	cpu      [serviceCount]float64
	release  [serviceCount]int
	// batchHost is where the batch job was scheduled.
	batchHost string
	viaSigNoz bool
}

// change is a deploy, or a config change if it has a description.
type change struct {
	at          time.Duration
	service     int
	description string
}

// New builds a world, with the actions that its journal already holds.
func New(spec Spec, c clock.Clock) (*World, error) {
	scenario, err := Find(spec.Scenario)
	if err != nil {
		return nil, err
	}
	name := fnv.New64a()
	name.Write([]byte(scenario.Name))
	d := &draft{rand: rand.New(rand.NewPCG(name.Sum64(), uint64(spec.Seed))), benign: spec.Benign}
	w := &World{spec: spec, clock: c, origin: spec.Start.UTC().Truncate(step), key: d.rand.Uint64()}
	d.setScene()
	d.culprit = pick(d, scenario.culprits...)
	if spec.Service != "" {
		i := slices.Index(names(scenario.culprits), spec.Service)
		if i < 0 {
			return nil, fmt.Errorf("%s cannot strike %s: it strikes one of %v", scenario.Name, spec.Service, names(scenario.culprits))
		}
		d.culprit = scenario.culprits[i]
	}
	d.truth = Truth{Service: services[d.culprit].name, Cause: scenario.cause, Fix: scenario.fix, Onset: w.origin.Add(d.onset)}
	scenario.write(d)
	d.addUnrelatedDeploys()
	slices.SortStableFunc(d.changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	w.plot = d.plot
	if w.actions, err = readJournal(spec.Journal); err != nil {
		return nil, err
	}
	return w, nil
}

// Truth returns what is really wrong. Nothing that diagnoses or proposes may read it.
func (w *World) Truth() Truth { return w.truth }

func (w *World) timeOf(tick int) time.Time { return w.origin.Add(time.Duration(tick) * step) }

// tickAt returns the tick during which t falls.
func (w *World) tickAt(t time.Time) int {
	return int(math.Floor(float64(t.Sub(w.origin)) / float64(step)))
}

// draft is a plot while it is being written.
type draft struct {
	plot
	rand   *rand.Rand
	benign bool
	// frozen is set when there are to be no unrelated deploys.
	frozen bool
}

func (d *draft) between(low, high float64) float64 { return low + (high-low)*d.rand.Float64() }

func (d *draft) lasting(low, high time.Duration) time.Duration {
	return time.Duration(d.between(float64(low), float64(high))).Round(time.Second)
}

func pick[T any](d *draft, options ...T) T { return options[d.rand.IntN(len(options))] }

func (d *draft) setScene() {
	d.onset = d.lasting(30*time.Second, 2*time.Minute).Truncate(step)
	d.requestRate, d.phase, d.queueing = d.between(60, 140), d.between(0, 2*math.Pi), d.between(0.5, 1.1)
	for s := range services {
		d.cpu[s] = services[s].cpu * d.between(0.85, 1.15)
		d.release[s] = 8 + d.rand.IntN(60)
	}
	d.batchHost = pick(d, "node-2", "node-4", "node-5", "node-6")
	d.viaSigNoz = pick(d, true, false)
}

// deploy records a deploy at some time between near and far before the onset.
func (d *draft) deploy(s int, near, far time.Duration) {
	d.changes = append(d.changes, change{at: d.onset - d.lasting(near, far), service: s})
}

// addUnrelatedDeploys gives other teams their ordinary day, with one deploy close enough to tempt.
func (d *draft) addUnrelatedDeploys() {
	if d.frozen {
		return
	}
	wanted, far := 1+d.rand.IntN(3), 9*time.Minute
	for _, s := range d.rand.Perm(reports) {
		if wanted > 0 && s != d.culprit && !slices.ContainsFunc(d.changes, func(c change) bool { return c.service == s }) {
			d.deploy(s, 3*time.Minute, far)
			wanted, far = wanted-1, 50*time.Minute
		}
	}
}
