package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // Registers the dialect.

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
)

// DBOS resumes a workflow only under the version that began it, so this never changes. A release
// that changes a workflow's steps gives them new names, and the interrupted task starts over.
const workflowVersion = "1"

// workflows runs the tasks that have steps on DBOS, one short workflow each, and is the only code that knows it.
type workflows struct {
	engine *Engine
	dbos   dbos.Context
}

// segment is a workflow's stored input: which run of which task it is.
type segment struct {
	Incident incident.ID
	Kind     store.TaskKind
	Run      string
}

type (
	claimedKey  struct{}
	workflowKey struct{}
)

func workflowID(t store.Task) string { return fmt.Sprintf("%s/%s/%s", t.Incident, t.Kind, t.Run) }

func (e *Engine) launchWorkflows() (*workflows, error) {
	sqlite, postgres := e.Store.Handles()
	ctx, err := dbos.NewContext(e.work, dbos.Config{
		AppName: "agent99", ApplicationVersion: workflowVersion, SQLiteSystemDB: sqlite, SystemDBPool: postgres,
		// Each process is a new executor, so DBOS recovers nothing by itself: takeOver decides what resumes.
		ExecutorID: e.replica,
		Logger:     slog.New(errorsOnly{e.Logger.Handler()}),
	})
	if err != nil {
		return nil, err
	}
	w := &workflows{engine: e, dbos: ctx}
	dbos.RegisterWorkflow(ctx, w.body, dbos.WithWorkflowName("segment"))
	return w, dbos.Launch(ctx)
}

func (w *workflows) shutdown() error { return dbos.Shutdown(w.dbos, 5*time.Second) }

// run starts the workflow of a task that was just claimed, and waits for its body to end.
func (w *workflows) run(t store.Task) {
	handle, err := dbos.RunWorkflow(dbos.WithValue(w.dbos, claimedKey{}, t), w.body,
		segment{t.Incident, t.Kind, t.Run}, dbos.WithWorkflowID(workflowID(t)))
	if err == nil {
		_, err = handle.GetResult()
	}
	if err != nil && w.dbos.Err() == nil {
		w.engine.Logger.Warn("a workflow ended early and will be resumed", "workflow", workflowID(t), "error", err)
	}
}

func (w *workflows) body(ctx dbos.Context, s segment) (struct{}, error) {
	e := w.engine
	t, claimed := ctx.Value(claimedKey{}).(store.Task)
	if !claimed {
		// DBOS gives a resumed workflow to any replica, which then has to hold its task.
		var err error
		t, err = e.Store.Seize(ctx, e.replica, store.Task{Incident: s.Incident, Kind: s.Kind, Run: s.Run})
		if err != nil {
			return struct{}{}, err
		}
		defer e.occupy(t)()
	}
	e.perform(context.WithValue(ctx, workflowKey{}, ctx), t)
	return struct{}{}, ctx.Err()
}

// resume continues an interrupted task from its last checkpoint. It reports false if there is none.
func (w *workflows) resume(t store.Task) (resumed bool, err error) {
	id := workflowID(t)
	found, err := dbos.ListWorkflows(w.dbos, dbos.WithFilterWorkflowIDs(id), dbos.WithFilterLoadInput(false), dbos.WithFilterLoadOutput(false))
	if err != nil || len(found) == 0 || found[0].Status == dbos.WorkflowStatusSuccess || found[0].Status == dbos.WorkflowStatusError {
		return false, err
	}
	if steps, err := dbos.GetWorkflowSteps(w.dbos, id, dbos.WithStepsLimit(1), dbos.WithStepsLoadOutput(false)); err != nil || len(steps) == 0 {
		return false, err
	}
	_, err = dbos.ResumeWorkflow[struct{}](w.dbos, id)
	return err == nil, err
}

// prune deletes the checkpoints of workflows begun before cutoff.
func (w *workflows) prune(cutoff time.Time) error {
	for {
		old, err := dbos.ListWorkflows(w.dbos, dbos.WithFilterCreatedBefore(cutoff), dbos.WithFilterLimit(200),
			dbos.WithFilterLoadInput(false), dbos.WithFilterLoadOutput(false))
		if err != nil || len(old) == 0 {
			return err
		}
		ids := make([]string, len(old))
		for i, workflow := range old {
			ids[i] = workflow.ID
		}
		if err := dbos.DeleteWorkflows(w.dbos, ids); err != nil {
			return err
		}
	}
}

// step runs do once: when the task resumes, its checkpointed result is returned instead.
func step[T any](ctx context.Context, name string, do func(context.Context) (T, error)) (T, error) {
	workflow, ok := ctx.Value(workflowKey{}).(dbos.Context)
	if !ok {
		return do(ctx)
	}
	result, err := dbos.RunAsStep(workflow, func(context.Context) (T, error) {
		result, err := do(ctx)
		// What was read while shutting down looks like an outage of the source, and must not be kept.
		return result, errors.Join(err, ctx.Err())
	}, dbos.WithStepName(name))
	if errors.Is(err, dbos.ErrConflictingWorkflowID) {
		err = store.ErrLeaseLost
	}
	return result, err
}

// errorsOnly drops DBOS's progress messages, which mean nothing to an operator.
type errorsOnly struct{ slog.Handler }

func (h errorsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelError && h.Handler.Enabled(ctx, level)
}

func (h errorsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return errorsOnly{h.Handler.WithAttrs(attrs)}
}
