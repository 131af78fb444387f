package runbook

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/agent99/agent99/internal/brief"
)

// Definition says what a runbook does, and which kinds of cause it is for.
type Definition struct {
	ID          ID
	Causes      []brief.Cause
	Description string
}

// BuiltIn lists the built-in runbooks in the order that they are tried.
var BuiltIn = []Definition{
	{Restart, []brief.Cause{brief.Crash, brief.CPU, brief.Memory, brief.ExhaustedPool, brief.SlowDependency, brief.NoisyNeighbour}, "Restart the service"},
	{Rollback, []brief.Cause{brief.BadDeploy}, "Go back to the previous version"},
	{Scale, []brief.Cause{brief.Load, brief.CPU}, "Add replicas"},
}

// Limits bound the scale runbook on one target.
type Limits struct {
	// MaxReplicas has no default, since only the operator knows what the service can take.
	MaxReplicas int `yaml:"max_replicas"`
	// Step is how many replicas to add. Zero doubles them.
	Step int `yaml:"step"`
}

// Validate reports a limit that makes no sense.
func (l Limits) Validate() error {
	if l.MaxReplicas < 0 || l.Step < 0 {
		return errors.New("scale.max_replicas and scale.step cannot be negative")
	}
	return nil
}

// Next returns the number of replicas to scale to, or ErrUnsupported.
func (l Limits) Next(replicas int) (int, error) {
	switch {
	case l.MaxReplicas == 0:
		return 0, Unsupported("no limit is set; add `scale: {max_replicas: %d}` to the target", max(2, 2*replicas))
	case replicas == 0:
		return 0, Unsupported("it was scaled to zero")
	case replicas >= l.MaxReplicas:
		return 0, Unsupported("it has %d replicas, and scale.max_replicas is %d", replicas, l.MaxReplicas)
	}
	return replicas + min(cmp.Or(l.Step, replicas), l.MaxReplicas-replicas), nil
}

// Allow returns ErrChanged if the limit was lowered since p was proposed.
func (l Limits) Allow(p Params) error {
	if p.ToReplicas > l.MaxReplicas {
		return Changed("scale.max_replicas is now %d", l.MaxReplicas)
	}
	return nil
}

// Unsupported returns ErrUnsupported with its reason.
func Unsupported(format string, args ...any) error { return because(ErrUnsupported, format, args...) }

// Changed returns ErrChanged with its reason.
func Changed(format string, args ...any) error { return because(ErrChanged, format, args...) }

// Failed returns ErrFailed with its reason.
func Failed(format string, args ...any) error { return because(ErrFailed, format, args...) }

func because(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %w", kind, fmt.Errorf(format, args...))
}
