// Package runbook turns a brief into a proposal from an allowlist, and defines the targets that carry it out.
package runbook

import (
	"context"
	"errors"
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

// ID names a runbook: a built-in one, or one from the operator's config.
type ID string

// The built-in runbooks.
const (
	Restart  ID = "restart-service"
	Rollback ID = "rollback"
	Scale    ID = "scale"
)

var (
	// ErrUnsupported means that a target cannot do a runbook now, such as a rollback with no earlier version.
	ErrUnsupported = errors.New("the target cannot run this runbook")
	// ErrChanged means that the target is no longer as it was when proposed, and was not touched.
	ErrChanged = errors.New("the target changed since the proposal")
	// ErrFailed means that the runbook was tried, is known not to have worked, and must not be tried again.
	ErrFailed = errors.New("the runbook failed")
)

// Target is one workload that runbooks act on. It is safe for concurrent use.
type Target interface {
	// Observe reports the workload's condition and its changes during r, leaving Service empty.
	Observe(ctx context.Context, r telemetry.Range) (Observation, error)
	// Plan pins every value that the runbook would use. It changes nothing.
	Plan(ctx context.Context, id ID) (Plan, error)
	// Run checks that the target is still as planned, calls begin immediately before its first
	// change, and carries the plan out. If begin fails, Run changes nothing and returns that error.
	Run(ctx context.Context, p Proposal, begin func(context.Context) error) error
	// Happened looks at the target after a Run that called begin and was cut short or failed. It
	// waits out an action that may still be under way, and completes one that was left half done.
	// If completing it fails for good, the error is ErrFailed.
	Happened(ctx context.Context, p Proposal) (Finding, error)
}

// Finding is what a target shows of an interrupted run.
type Finding string

// Only after NotDone may a runbook be run again.
const (
	Done       Finding = "done"
	NotDone    Finding = "not_done"
	CannotTell Finding = "cannot_tell"
)

// Observation is what a target's platform knows of it.
type Observation struct {
	Workloads []telemetry.Workload
	Changes   []telemetry.Change
}

// Plan is a runbook with every value pinned.
type Plan struct {
	// Target identifies the workload across replicas and restarts, as in "docker/payment".
	// One remediation runs per Target at a time.
	Target string `json:"target"`
	// Action is the exact action as the approver reads it: "Scale Deployment shop/cart from 2 to 4 replicas".
	Action string `json:"action"`
	Params Params `json:"params"`
}

// Params are the pinned values of a plan. Each runbook uses a few of them.
type Params struct {
	// Identity is the state of the target that the plan assumes, in the target's own terms.
	Identity     string `json:"identity,omitempty"`
	FromVersion  string `json:"from_version,omitempty"`
	ToVersion    string `json:"to_version,omitempty"`
	FromReplicas int    `json:"from_replicas,omitempty"`
	ToReplicas   int    `json:"to_replicas,omitempty"`
	// DryRun is pinned like the rest, so that turning the setting off never makes an approval real.
	DryRun bool `json:"dry_run,omitempty"`
}

// Proposal is the exact action that a person is asked to approve.
type Proposal struct {
	// Hash binds an approval to every other field but Reason. It is also the effect's idempotency key.
	Hash        string                `json:"hash"`
	Incident    string                `json:"incident"`
	Runbook     ID                    `json:"runbook"`
	Service     string                `json:"service"`
	Environment telemetry.Environment `json:"environment,omitzero"`
	Plan
	Reason     string    `json:"reason"`
	ProposedAt time.Time `json:"proposed_at"`
	ExpiresAt  time.Time `json:"expires_at"`
}

// Binding allows runbooks on a target, which runs Service.
type Binding struct {
	Service string
	// For lists other services, or "*", whose incidents may also touch this target.
	For []string
	// Runbooks are the ones allowed, in the order that they are tried. Nil allows the built-in ones.
	Runbooks []Definition
	Target   Target
}

// Inventory lists the targets of one environment.
type Inventory interface {
	Bindings(env telemetry.Environment) []Binding
}
