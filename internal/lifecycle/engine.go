// Package lifecycle takes incidents from the first alert to the postmortem, and survives being
// killed at any point.
//
// Every change to an incident is one transaction that also writes its audit rows and the tasks that
// follow from it. A task is a row until it is due; then one replica claims it and runs it, and the
// transaction that records the result also ends the task. A holder that has been replaced cannot commit.
package lifecycle

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/memory"
	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/verify"
)

// shutdownGrace is how long running tasks get to finish. What is cut short resumes at the next start.
const shutdownGrace = 10 * time.Second

// Options are the engine's parts. Source is nil when none is configured.
type Options struct {
	Config       Config
	Store        *store.Store
	Clock        clock.Clock
	Source       telemetry.Source
	Investigator *investigate.Investigator
	Catalog      *runbook.Catalog
	Memory       *memory.Memory
	Agent        *reason.Agent
	// DailyTokens caps what models may use in a UTC day, across replicas.
	DailyTokens int
	// PublicURL is where people reach the console.
	PublicURL string
	Logger    *slog.Logger
}

// Engine runs the lifecycle. It is safe for concurrent use.
type Engine struct {
	Options
	replica   string
	verifier  verify.Verifier
	graphs    *graphs
	webhooks  chan struct{}
	storing   chan struct{}
	lanes     map[store.TaskKind]*lane
	announces []store.TaskKind
	workflows *workflows
	heartbeat heartbeat
	running   running
	changed   broadcast
	// written wakes those who wait for an answer.
	written broadcast
	// work is the context of tasks. It outlives the duties, so that tasks can finish during shutdown.
	work               context.Context
	stopWork, stopDuty context.CancelFunc
	duties, tasks      sync.WaitGroup
}

// New returns an engine that does no work until Start.
func New(o Options) (*Engine, error) {
	if err := o.Config.Validate(); err != nil {
		return nil, err
	}
	e := &Engine{
		Options:  o,
		replica:  strings.ToLower(rand.Text()[:10]),
		verifier: verify.Verifier{Config: o.Config.Verify, Gauge: o.Source},
		graphs:   newGraphs(o.Source, o.Clock, o.Logger),
		webhooks: make(chan struct{}, o.Config.Limits.Webhooks),
		storing:  make(chan struct{}, 6),
		lanes:    map[store.TaskKind]*lane{},
	}
	e.addLane(investigateTask, o.Config.Limits.Investigations, e.durably(e.investigate))
	e.addLane(deepenTask, o.Config.Limits.ModelRuns, e.durably(e.deepen))
	e.addLane(askTask, 2*o.Config.Limits.ModelRuns, e.durably(e.answer))
	// These have no step worth a checkpoint: each ends in one transaction, and starts over if interrupted.
	e.addLane(expireTask, 4, worker{handle: e.expire})
	e.addLane(remediateTask, 8, worker{handle: e.remediate})
	e.addLane(verifyTask, o.Config.Limits.Investigations, worker{handle: e.verify})
	e.addLane(commandTask, 4, worker{handle: e.answer})
	e.addLane(watchTask, 2, worker{handle: e.watch})
	return e, nil
}

// Start resumes interrupted work and begins running tasks, announcing incidents to the notifiers.
func (e *Engine) Start(ctx context.Context, notifiers ...notify.Notifier) (err error) {
	for _, n := range notifiers {
		e.addNotifier(n)
		if r, ok := n.(notify.Replier); ok {
			e.addReplier(n.Name(), r)
		}
	}
	e.work, e.stopWork = context.WithCancel(context.WithoutCancel(ctx))
	if err := e.beat(ctx); err != nil {
		return err
	}
	if e.workflows, err = e.launchWorkflows(); err != nil {
		return fmt.Errorf("start the workflow engine: %w", err)
	}
	ctx, e.stopDuty = context.WithCancel(e.work)
	for _, l := range e.lanes {
		e.duties.Go(func() { e.dispatch(ctx, l) })
	}
	e.every(ctx, beatInterval, "take over tasks", e.takeOver)
	e.every(ctx, 30*time.Second, "sweep idle incidents", e.sweep)
	e.every(ctx, 5*time.Second, "index episodes", e.Memory.Maintain)
	e.every(ctx, 10*time.Minute, "prune old data", e.prune)
	if e.Store.Shared() {
		go e.repeat(e.work, beatInterval, "record the heartbeat", e.beat)
	}
	return nil
}

// Stop lets running tasks finish, for a while, and hands the rest to the other replicas.
func (e *Engine) Stop() error {
	e.stopDuty()
	e.duties.Wait()
	for deadline := time.Now().Add(shutdownGrace); !e.running.none() && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	err := e.workflows.shutdown()
	e.stopWork()
	e.tasks.Wait()
	return errors.Join(err, e.retire())
}

func (e *Engine) every(ctx context.Context, interval time.Duration, what string, duty func(context.Context) error) {
	e.duties.Go(func() { e.repeat(ctx, interval, what, duty) })
}

// repeat does a duty now and at each interval until ctx ends.
func (e *Engine) repeat(ctx context.Context, interval time.Duration, what string, duty func(context.Context) error) {
	for {
		if err := duty(ctx); err != nil && ctx.Err() == nil {
			e.Logger.WarnContext(ctx, "a background duty failed and will be tried again", "duty", what, "error", err)
		}
		if !sleep(ctx, interval) {
			return
		}
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Incident returns an incident as people see it.
func (e *Engine) Incident(ctx context.Context, id incident.ID) (*incident.Incident, error) {
	return e.Store.Incident(ctx, id, incident.MaxListed)
}

// Key names an incident among those of every installation.
func (e *Engine) Key(id incident.ID) string { return e.Store.Installation() + "-" + id.String() }

// Changed returns a channel that is closed when this replica next changes an incident or ends a task.
// To see other replicas' changes, poll as well.
func (e *Engine) Changed() <-chan struct{} { return e.changed.next() }

// broadcast wakes every waiter at once.
type broadcast struct {
	mu     sync.Mutex
	signal chan struct{}
}

func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.signal == nil {
		b.signal = make(chan struct{})
	}
	return b.signal
}

func (b *broadcast) send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.signal != nil {
		close(b.signal)
		b.signal = nil
	}
}
