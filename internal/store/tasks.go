package store

import (
	"context"
	"errors"
	"time"

	"github.com/agent99/agent99/internal/incident"
)

// ErrLeaseLost means that a task has been taken over or finished, so its former holder may not commit.
var ErrLeaseLost = errors.New("the task is no longer held by this run")

// TaskKind names a piece of work. An incident has at most one task of each kind.
type TaskKind string

// Task is a row of the outbox: a wait, a step of the lifecycle or an effect.
type Task struct {
	Incident incident.ID `json:"incident"`
	Kind     TaskKind    `json:"kind"`
	// Due is zero while the task runs, unless it is wanted again.
	Due      time.Time `json:"due,omitzero"`
	Failures int       `json:"failures"`
	Error    string    `json:"error,omitempty"`
	// Run is new each time the task starts and survives a takeover. Lease is new for each holder.
	Run   string `json:"-"`
	Lease string `json:"-"`
	// Interruptions counts the earlier holders that were cut short.
	Interruptions int `json:"-"`
}

const taskColumns = `incident_id, kind, due_at, failures, error, run, lease, interruptions`

func taskFields(t *Task) []any {
	return []any{&t.Incident, &t.Kind, millis{&t.Due}, &t.Failures, &t.Error, &t.Run, &t.Lease, &t.Interruptions}
}

// priorities lets both databases walk the index of waiting tasks in order, skipping what is not yet due.
const priorities = `priority IN (0, 1, 2)`

// Schedule asks for tasks by their due times. One that exists already runs at the earlier time, but
// one that is failing keeps its back-off.
func (tx *Tx) Schedule(ctx context.Context, inc incident.Summary, due map[TaskKind]time.Time) error {
	var rows [][]any
	for kind, at := range due {
		rows = append(rows, []any{int64(inc.ID), string(kind), inc.Severity.Rank(), at})
	}
	return tx.insert(ctx, `INSERT INTO tasks (incident_id, kind, priority, due_at)`, rows, `
		ON CONFLICT (incident_id, kind) DO UPDATE SET priority = excluded.priority, due_at =
			CASE WHEN tasks.due_at IS NULL OR tasks.failures = 0 AND excluded.due_at < tasks.due_at THEN excluded.due_at ELSE tasks.due_at END`)
}

// Unschedule drops a task unless it is running.
func (tx *Tx) Unschedule(ctx context.Context, id incident.ID, kind TaskKind) error {
	return tx.exec(ctx, `DELETE FROM tasks WHERE incident_id = $1 AND kind = $2 AND run = ''`, int64(id), string(kind))
}

// Claim gives replica up to limit due tasks of a kind, the most severe first.
func (s *Store) Claim(ctx context.Context, replica string, kind TaskKind, now time.Time, limit int) ([]Task, error) {
	return list(ctx, s.writing(), taskFields, `
		WITH due AS MATERIALIZED (
			SELECT incident_id FROM tasks WHERE kind = $1 AND owner IS NULL AND `+priorities+` AND due_at <= $2
			ORDER BY priority, due_at LIMIT $3`+s.dialect.skipLocked+`
		)
		UPDATE tasks SET owner = $4, run = $5, lease = $5, leased_at = `+s.dialect.now+`, due_at = NULL
		WHERE kind = $1 AND incident_id IN (SELECT incident_id FROM due) RETURNING `+taskColumns,
		string(kind), now, limit, replica, newToken())
}

// NextDue is when the next waiting task of a kind is due, and zero if there is none.
func (s *Store) NextDue(ctx context.Context, kind TaskKind) (time.Time, error) {
	const earliest = `SELECT min(due_at) AS due FROM tasks WHERE kind = $1 AND owner IS NULL AND priority = `
	due, _, err := first(ctx, s.queries, instant,
		`SELECT min(due) FROM (`+earliest+`0 UNION ALL `+earliest+`1 UNION ALL `+earliest+`2) AS each_priority`, string(kind))
	return due, err
}

const heldTask = ` WHERE incident_id = $1 AND kind = $2 AND lease = $3`

func (t Task) held(more ...any) []any {
	return append([]any{int64(t.Incident), string(t.Kind), t.Lease}, more...)
}

func lostUnless(found bool, err error) error {
	if err == nil && !found {
		return ErrLeaseLost
	}
	return err
}

// withHeldTask joins incident $1 to its task, if that is still held.
const withHeldTask = ` FROM incidents JOIN tasks ON incident_id = id` + heldTask

// LockAndHold is LockIncident for a task. It fails with ErrLeaseLost unless t is still its caller's, and keeps
// it so until the transaction ends. It returns the time for which the task was asked for again while it ran, if it was.
func (tx *Tx) LockAndHold(ctx context.Context, t Task) (r *Record, again time.Time, err error) {
	r, found, err := tx.record(ctx, func(*Record) []any { return []any{millis{&again}} }, `, due_at`+withHeldTask+tx.dialect.forUpdate, t.held()...)
	return r, again, lostUnless(found, err)
}

// Finish ends a task that the transaction holds.
func (tx *Tx) Finish(ctx context.Context, t Task) error {
	return tx.exec(ctx, `DELETE FROM tasks`+heldTask, t.held()...)
}

// Release hands a held task back, with its Due, Failures, Error and Interruptions as given.
func (q queries) Release(ctx context.Context, t Task) error {
	n, err := q.count(ctx, `UPDATE tasks SET owner = NULL, run = '', lease = '', due_at = $4, failures = $5, error = $6, interruptions = $7`+heldTask,
		t.held(t.Due, t.Failures, t.Error, t.Interruptions)...)
	return lostUnless(n == 1, err)
}

// Seize makes replica the holder of a task that is still on the same run. If t has a Lease, that
// must be unchanged too, so that only one of several replicas succeeds.
func (q queries) Seize(ctx context.Context, replica string, t Task) (Task, error) {
	seized, found, err := first(ctx, q.writing(), taskFields, `
		UPDATE tasks SET owner = $5, lease = $6, leased_at = `+q.dialect.now+`, interruptions = interruptions + 1
		WHERE incident_id = $1 AND kind = $2 AND $3 IN ('', lease) AND run = $4 RETURNING `+taskColumns,
		t.held(t.Run, replica, newToken())...)
	return seized, lostUnless(found, err)
}

// Stalled lists the tasks of other replicas that have been silent, and those that replica itself has held for long.
func (s *Store) Stalled(ctx context.Context, replica string, silent, long time.Duration) ([]Task, error) {
	return list(ctx, s.queries, taskFields, `
		SELECT `+taskColumns+` FROM tasks WHERE owner IS NOT NULL AND CASE
			WHEN owner = $1 THEN leased_at < `+s.dialect.now+` - $3
			ELSE owner NOT IN (SELECT name FROM replicas WHERE seen_at > `+s.dialect.now+` - $2) END`,
		replica, silent.Milliseconds(), long.Milliseconds())
}

// Idle lists incidents in state that have no task of the kind that would move them on.
func (q queries) Idle(ctx context.Context, state incident.State, kind TaskKind) ([]incident.ID, error) {
	return list(ctx, q, plain[incident.ID], `
		SELECT id FROM incidents WHERE state = $1
		AND NOT EXISTS (SELECT 1 FROM tasks WHERE incident_id = incidents.id AND kind = $2) LIMIT 1000`, string(state), string(kind))
}

// Failing lists the tasks whose last try failed, the worst first.
func (s *Store) Failing(ctx context.Context, limit int) ([]Task, error) {
	return list(ctx, s.queries, taskFields, `SELECT `+taskColumns+` FROM tasks WHERE failures > 0 ORDER BY failures DESC, incident_id LIMIT $1`, limit)
}

// Hasten makes an incident's failing tasks due at now, and returns their kinds.
func (tx *Tx) Hasten(ctx context.Context, id incident.ID, now time.Time) ([]TaskKind, error) {
	return list(ctx, tx.queries, plain[TaskKind],
		`UPDATE tasks SET due_at = $2 WHERE incident_id = $1 AND failures > 0 AND owner IS NULL RETURNING kind`, int64(id), now)
}

// Depth counts the tasks of the given kinds that are due, running or failing. It leaves out incidents
// about Agent 99 itself, so that an alert on this figure cannot raise it.
func (s *Store) Depth(ctx context.Context, kinds []string, now time.Time) (int, error) {
	return scalar[int](ctx, s.queries, `
		SELECT count(*) FROM tasks JOIN incidents ON incidents.id = tasks.incident_id
		WHERE kind `+s.dialect.in(1)+` AND (due_at <= $2 OR owner IS NOT NULL OR failures > 0) AND NOT own`, s.dialect.list(kinds), now)
}

// ToAnnounce returns the task's incident, and the receipt that its notifier last returned for it.
// It fails with ErrLeaseLost unless t is still held.
func (s *Store) ToAnnounce(ctx context.Context, t Task, maxAlerts int) (inc *incident.Incident, receipt string, err error) {
	r, found, err := s.record(ctx, func(r *Record) []any { return []any{asJSON(&r.Alerts), &receipt} },
		", "+firstAlerts(4)+`, coalesce((SELECT receipt FROM receipts WHERE incident_id = $1 AND kind = $2), '')`+withHeldTask,
		t.held(maxAlerts)...)
	return &r.Incident, receipt, lostUnless(found, err)
}

// Announced keeps a notifier's new receipt, if there is one, and ends the task if it is done. A task that was
// asked for again while it ran goes back to waiting, and its time is returned. Nothing is changed if t is no longer held.
func (s *Store) Announced(ctx context.Context, t Task, receipt string, done bool) (again []time.Time, err error) {
	err = s.Write(ctx, func(tx *Tx) (err error) {
		if receipt != "" {
			err = tx.exec(ctx, `INSERT INTO receipts (incident_id, kind, receipt) SELECT incident_id, kind, $4 FROM tasks`+heldTask+tx.dialect.forUpdate+`
				ON CONFLICT (incident_id, kind) DO UPDATE SET receipt = excluded.receipt`, t.held(receipt)...)
		}
		if err != nil || !done {
			return err
		}
		if err := tx.exec(ctx, `DELETE FROM tasks`+heldTask+` AND due_at IS NULL`, t.held()...); err != nil {
			return err
		}
		return listAhead(ctx, tx, &again, instant,
			`UPDATE tasks SET owner = NULL, run = '', lease = '', failures = 0, error = '', interruptions = 0`+heldTask+` RETURNING due_at`, t.held()...)
	})
	return again, err
}

// Outlook returns when the first task of the given kinds is due, and whether any is running, as of one moment.
func (s *Store) Outlook(ctx context.Context, kinds []string) (next time.Time, running bool, err error) {
	_, _, err = first(ctx, s.queries, func(*struct{}) []any { return []any{millis{&next}, &running} },
		`SELECT min(due_at), count(owner) > 0 FROM tasks WHERE kind `+s.dialect.in(1), s.dialect.list(kinds))
	return next, running, err
}
