package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/store"
)

// The tasks of the lifecycle itself. Each notifier has a kind of its own too.
const (
	investigateTask store.TaskKind = "investigate"
	deepenTask      store.TaskKind = "deepen"
	expireTask      store.TaskKind = "expire"
	remediateTask   store.TaskKind = "remediate"
	verifyTask      store.TaskKind = "verify"
	watchTask       store.TaskKind = "watch"
)

const (
	// pollInterval is how soon a replica notices tasks that another one scheduled.
	pollInterval = 2 * time.Second
	// A card must follow soon after its receiver is back, but a refusal waits for a person.
	maxBackoff     = 30 * time.Second
	refusedBackoff = 5 * time.Minute
	// maxFailures is how often an investigation or a model run is tried before it is given up. An
	// approval is worth more: patientFailures take two minutes.
	maxFailures     = 3
	patientFailures = 8
	// maxInterruptions ends a crash loop whose cause is the task itself.
	maxInterruptions = 50
)

// hopeless says why a task that only reads should be given up, or is empty.
func hopeless(t store.Task) string {
	switch {
	case t.Failures >= maxFailures:
		return t.Error
	case t.Interruptions >= maxInterruptions:
		return "the process kept ending while it ran"
	}
	return ""
}

// handler does a task and ends it with finish. After an error the task is tried again.
type handler func(ctx context.Context, t store.Task) error

// worker is how a lane's tasks are run.
type worker struct {
	handle handler
	// durable runs the handler as a workflow, whose steps are checkpointed.
	durable bool
}

func (*Engine) durably(h handler) worker { return worker{handle: h, durable: true} }

// lane runs one kind of task with bounded concurrency, so that a slow source or a dead Slack holds up nothing else.
type lane struct {
	worker
	kind  store.TaskKind
	slots int
	wake  chan struct{}

	mu   sync.Mutex
	free int
	// next is the earliest time at which a task may be due, and zero if none is known.
	next time.Time
}

func (e *Engine) addLane(kind store.TaskKind, slots int, w worker) {
	e.lanes[kind] = &lane{worker: w, kind: kind, slots: slots, free: slots, wake: make(chan struct{}, 1)}
}

// expect tells the lane that a task is due at the given time.
func (l *lane) expect(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !at.IsZero() && (l.next.IsZero() || at.Before(l.next)) {
		l.next = at
	}
	l.nudge()
}

func (l *lane) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// occupy takes n slots, or gives them back if n is negative.
func (l *lane) occupy(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.free -= n; n < 0 {
		l.nudge()
	}
}

// ready returns how many tasks to claim now, or else how long to wait.
func (e *Engine) ready(l *lane) (slots int, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.free <= 0 || l.next.IsZero() {
		return 0, time.Hour
	}
	if wait = e.Clock.Until(l.next); wait > 0 {
		return 0, wait
	}
	l.next = time.Time{}
	return l.free, 0
}

func (e *Engine) dispatch(ctx context.Context, l *lane) {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	err := e.lookAhead(ctx, l)
	for ctx.Err() == nil {
		if err != nil {
			e.Logger.WarnContext(ctx, "could not read the outbox", "kind", l.kind, "error", err)
			sleep(ctx, time.Second)
			err = e.lookAhead(ctx, l)
			continue
		}
		slots, wait := e.ready(l)
		if slots > 0 {
			err = e.claim(l, slots)
			continue
		}
		select {
		case <-ctx.Done():
		case <-l.wake:
		case <-time.After(wait):
		case <-poll.C:
			err = e.lookAhead(ctx, l)
		}
	}
}

func (e *Engine) lookAhead(ctx context.Context, l *lane) error {
	due, err := e.Store.NextDue(ctx, l.kind)
	if !due.IsZero() {
		l.expect(due)
	}
	return err
}

// claim is not cut short by a shutdown, which would leave tasks claimed and never started.
func (e *Engine) claim(l *lane, slots int) error {
	ctx, cancel := context.WithTimeout(e.work, shutdownGrace)
	defer cancel()
	now := e.Clock.Now()
	tasks, err := e.Store.Claim(ctx, e.replica, l.kind, now, slots)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		done := e.occupy(t)
		e.tasks.Go(func() {
			defer done()
			if l.durable {
				e.workflows.run(t)
			} else {
				e.perform(e.work, t)
			}
		})
	}
	if len(tasks) == slots {
		// There is a backlog. A moment's wait frees several slots, which one statement can then fill.
		sleep(ctx, time.Duration(l.slots)*time.Millisecond)
		l.expect(now)
		return nil
	}
	if len(tasks) == 0 && e.Store.Shared() {
		sleep(ctx, 5*time.Millisecond) // Another transaction has the due rows locked.
	}
	return e.lookAhead(ctx, l)
}

// occupy counts t as running in this process until done is called.
func (e *Engine) occupy(t store.Task) (done func()) {
	e.lanes[t.Kind].occupy(1)
	e.running.add(t, 1)
	return func() {
		e.running.add(t, -1)
		e.lanes[t.Kind].occupy(-1)
		e.changed.send()
	}
}

// perform runs a held task, and puts it back with a delay if it fails.
func (e *Engine) perform(ctx context.Context, t store.Task) {
	ctx, end := e.traceOf(t.Incident).Span(ctx, string(t.Kind))
	err := e.handle(ctx, t)
	end(err)
	if err == nil || errors.Is(err, store.ErrLeaseLost) || ctx.Err() != nil {
		return
	}
	t.Failures++
	t.Error = secret.Mask(err.Error())
	t.Due = e.Clock.Now().Add(backoff(t.Failures, err))
	e.Logger.WarnContext(ctx, "a task failed and will be tried again", "incident", t.Incident, "kind", t.Kind, "failures", t.Failures, "error", t.Error)
	// If this fails too, the task stays held with nothing running it, which takeOver mends.
	if e.Store.Release(ctx, t) == nil {
		e.lanes[t.Kind].expect(t.Due)
	}
}

// handle keeps a fault in the work on one incident from ending the work on all of them.
func (e *Engine) handle(ctx context.Context, t store.Task) (err error) {
	defer func() {
		if r := recover(); r != nil {
			e.Logger.ErrorContext(ctx, "a task panicked", "incident", t.Incident, "kind", t.Kind, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v", r)
		}
	}()
	return e.lanes[t.Kind].handle(ctx, t)
}

func backoff(failures int, err error) time.Duration {
	if asked, ok := errors.AsType[*notify.RetryAfter](err); ok {
		return asked.Wait
	}
	if errors.Is(err, notify.ErrRefused) {
		return refusedBackoff
	}
	return min(time.Second<<min(failures-1, 10), maxBackoff)
}

// running is the set of tasks that this process is working on.
type running struct {
	mu   sync.Mutex
	runs map[string]int
}

func (r *running) add(t store.Task, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.runs == nil {
		r.runs = map[string]int{}
	}
	id := workflowID(t)
	if r.runs[id] += n; r.runs[id] == 0 {
		delete(r.runs, id)
	}
}

func (r *running) has(t store.Task) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs[workflowID(t)] > 0
}

func (r *running) none() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.runs) == 0
}
