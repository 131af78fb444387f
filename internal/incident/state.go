package incident

import (
	"fmt"
	"slices"
)

// State is where an incident stands in the lifecycle.
type State string

// The states. Several are passed through within one commit, so they show only in the events.
const (
	Intake           State = "intake"
	Recall           State = "recall"
	Investigate      State = "investigate"
	Propose          State = "propose"
	AwaitingApproval State = "awaiting_approval"
	Remediate        State = "remediate"
	Verify           State = "verify"
	Postmortem       State = "postmortem"
	Memorize         State = "memorize"
	Done             State = "done"
	Escalated        State = "escalated"
	Recovered        State = "recovered"
)

// States lists every state in the order of the lifecycle.
var States = []State{
	Intake, Recall, Investigate, Propose, AwaitingApproval, Remediate, Verify, Postmortem, Memorize,
	Done, Escalated, Recovered,
}

// next is the state machine. An incident that was escalated for want of a runbook goes back to
// propose when a late alert or a follow-up finds one, and to intake when a person asks.
var next = map[State][]State{
	Intake:           {Recall, Escalated, Recovered, Postmortem},
	Recall:           {Investigate},
	Investigate:      {Propose},
	Propose:          {AwaitingApproval, Escalated},
	AwaitingApproval: {Propose, Remediate, Escalated, Recovered, Postmortem},
	Remediate:        {Propose, Verify, Escalated, Recovered, Postmortem},
	Verify:           {Postmortem, Escalated},
	Postmortem:       {Memorize},
	Memorize:         {Done},
	Escalated:        {Intake, Propose, Postmortem},
}

// Ended reports whether Agent 99 has no more to do by itself.
func (s State) Ended() bool { return s == Done || s == Escalated || s == Recovered }

// Move takes the incident through the given states, or fails at the first step the lifecycle forbids.
func (i *Incident) Move(states ...State) error {
	for _, to := range states {
		if !slices.Contains(next[i.State], to) {
			return fmt.Errorf("%w: %s cannot go from %s to %s", ErrConflict, i.ID, i.State, to)
		}
		i.State = to
	}
	return nil
}

// Untouched reports whether the incident is being worked and its runbook has not begun.
func (i *Incident) Untouched() bool { return !i.State.Ended() && i.Remediation == nil }

// Undecided reports whether new findings can still change what is proposed.
func (i *Incident) Undecided() bool {
	return i.Untouched() || i.Outcome == NoRunbook && i.ClosedAt.IsZero()
}

// Mergeable reports whether it may take, or be taken by, another incident: nobody has decided anything on it.
func (i *Incident) Mergeable() bool { return i.Undecided() && i.Decision == nil }

// CanStartOver reports whether it is open, and was escalated with nothing decided and nothing run.
func (i *Incident) CanStartOver() bool {
	return (i.Outcome == NoRunbook || i.Outcome == Expired) && i.ClosedAt.IsZero()
}
