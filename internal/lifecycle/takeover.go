package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
)

const (
	beatInterval = time.Second
	// A replica that has been silent for deadAfter loses its tasks. It stops causing effects at
	// actWithin, which leaves the difference for a request that is already on its way.
	deadAfter = 8 * time.Second
	actWithin = 5 * time.Second
	// strandedAfter is how long a task may be held with nothing running it. DBOS starts a resumed
	// workflow within about a second.
	strandedAfter = 10 * time.Second
)

var errOutOfTouch = errors.New("this replica lost touch with the database, so another may have taken over")

// heartbeat is what a replica knows of its own standing.
type heartbeat struct {
	mu sync.Mutex
	// last is when the latest successful beat was sent, and mended when beats resumed after a gap.
	last, mended time.Time
}

func (e *Engine) beat(ctx context.Context) error {
	if !e.Store.Shared() {
		return nil // With no heartbeats every other owner counts as dead, which the folder's lock proves.
	}
	ctx, cancel := context.WithTimeout(ctx, actWithin)
	defer cancel()
	sent := time.Now()
	if err := e.Store.Beat(ctx, e.replica); err != nil {
		return err
	}
	h := &e.heartbeat
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.last.IsZero() && time.Since(h.last) > actWithin {
		h.mended = time.Now()
	}
	h.last = sent
	return nil
}

// inTouchSince reports whether no other replica can have taken this one for dead since t.
func (e *Engine) inTouchSince(t time.Time) bool {
	h := &e.heartbeat
	h.mu.Lock()
	defer h.mu.Unlock()
	return !e.Store.Shared() || time.Since(h.last) <= actWithin && !h.mended.After(t)
}

func (e *Engine) retire() error {
	ctx, cancel := context.WithTimeout(context.Background(), actWithin)
	defer cancel()
	return e.Store.Retire(ctx, e.replica)
}

// takeOver resumes the tasks of dead replicas, and its own that nothing is running.
func (e *Engine) takeOver(ctx context.Context) error {
	// After an outage of the database every replica looks dead, until each has had time to beat.
	if !e.inTouchSince(time.Now().Add(-actWithin)) {
		return nil
	}
	tasks, err := e.Store.Stalled(ctx, e.replica, deadAfter, strandedAfter)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		if e.lanes[t.Kind] != nil && !e.running.has(t) {
			if failed := e.resume(ctx, t); !errors.Is(failed, store.ErrLeaseLost) {
				err = errors.Join(err, failed)
			}
		}
	}
	return err
}

func (e *Engine) resume(ctx context.Context, t store.Task) error {
	err := e.update(ctx, t.Incident, func(c *change) (err error) {
		c.note(incident.Resumed, "Resumed %s, which was interrupted.", t.Kind)
		t, err = c.tx.Seize(ctx, e.replica, t)
		return err
	})
	if err != nil {
		return err
	}
	if e.lanes[t.Kind].durable {
		if resumed, err := e.workflows.resume(t); resumed || err != nil {
			return err
		}
	}
	t.Due = e.Clock.Now()
	if err := e.Store.Release(ctx, t); err != nil {
		return fmt.Errorf("restart %s of %s: %w", t.Kind, t.Incident, err)
	}
	e.lanes[t.Kind].expect(t.Due)
	return nil
}
