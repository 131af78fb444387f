package custom

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"time"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/telemetry"
)

// Subject is the target that a runbook is bound to. All of it comes from the config, and none from an alert.
type Subject struct {
	// Key identifies the workload.
	Key         string
	Service     string
	Environment telemetry.Environment
	Params      map[string]string
}

// Action is a runbook with the values of one target.
type Action struct {
	runbook Runbook
	values  map[string]string
	plan    runbook.Plan
}

// Bind checks the subject's values against the runbook's parameters.
func (r Runbook) Bind(s Subject) (*Action, error) {
	r.Timeout = cmp.Or(r.Timeout, defaultTimeout)
	a := &Action{runbook: r, values: map[string]string{
		"service": s.Service, "environment": s.Environment.Name, "cluster": s.Environment.Cluster, "namespace": s.Environment.Namespace,
	}}
	for name, p := range r.Params {
		value, given := s.Params[name]
		if !given && p.Default == nil {
			return nil, fmt.Errorf("set params.%s, which has no default", name)
		}
		if !given {
			value = *p.Default
		}
		if err := p.accept(value); err != nil {
			return nil, fmt.Errorf("params.%s: %w", name, err)
		}
		a.values[name] = value
	}
	// The key is the hash of the proposal, which in turn covers this plan.
	call, check := a.calls("KEY")
	if err := errors.Join(call.wellFormed(), check.wellFormed()); err != nil {
		return nil, err
	}
	// A token encodes masked, so rotating one leaves the identity as it is.
	definition, err := json.Marshal([]any{call, check, r.Timeout, r.PassEnv})
	sum := sha256.Sum256(definition)
	a.plan = runbook.Plan{
		Target: s.Key, Action: r.Description + ": " + secret.Mask(call.String()),
		Params: runbook.Params{Identity: hex.EncodeToString(sum[:16])},
	}
	return a, err
}

// calls returns the action and its check, which is zero if there is none.
func (a *Action) calls(key string) (call, check Call) {
	values := maps.Clone(a.values)
	values["key"] = key
	if call = a.runbook.fill(values); call.HTTP != nil {
		call.HTTP.Method = cmp.Or(call.HTTP.Method, http.MethodPost)
	}
	if a.runbook.Check != nil {
		check = a.runbook.Check.fill(values)
	}
	return call, check
}

// Plan pins the whole definition, so that an edit of the config voids an approval.
func (a *Action) Plan() runbook.Plan { return a.plan }

// Run is runbook.Target's Run.
func (a *Action) Run(ctx context.Context, p runbook.Proposal, begin func(context.Context) error) error {
	if p.Plan != a.plan {
		return runbook.Changed("the config of runbook %s was edited", p.Runbook)
	}
	if err := begin(ctx); err != nil {
		return err
	}
	call, _ := a.calls(p.Hash)
	got, err := a.do(ctx, call, p.Hash)
	switch {
	case errors.Is(err, errNotSent):
		return runbook.Failed("%w", err)
	case err != nil || got.ok:
		return err
	case got.unsure:
		return errors.New(got.text)
	}
	return runbook.Failed("%s", got.text)
}

// Happened is runbook.Target's Happened. A check must go on saying no until the runbook's timeout
// has passed, since a request or a command can outlive the process that started it.
func (a *Action) Happened(ctx context.Context, p runbook.Proposal) (runbook.Finding, error) {
	if a.runbook.Check == nil || p.Plan != a.plan {
		return runbook.CannotTell, nil
	}
	_, check := a.calls(p.Hash)
	for deadline := time.Now().Add(a.runbook.Timeout); ; {
		last := time.Now().After(deadline)
		got, err := a.do(ctx, check, p.Hash)
		switch {
		case got.ok:
			return runbook.Done, nil
		case last && got.no:
			return runbook.NotDone, nil
		case last:
			return runbook.CannotTell, err
		}
		select {
		case <-ctx.Done():
			return runbook.CannotTell, ctx.Err()
		case <-time.After(min(time.Second, a.runbook.Timeout)):
		}
	}
}

// Check finds the runbook's programs. It sends no request, since that would be the action itself.
func (a *Action) Check(context.Context) (string, error) {
	call, check := a.calls("")
	for _, c := range []Call{call, check} {
		if len(c.Command) > 0 {
			if _, err := exec.LookPath(c.Command[0]); err != nil {
				return "", fmt.Errorf("runbook %s: %w; install it, or give its full path", a.runbook.Name, err)
			}
		}
	}
	return fmt.Sprintf("runbook %s is set up, and was not run", a.runbook.Name), nil
}
