package demo

import (
	"fmt"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/sim"
)

// WrongOffers returns the proposals that would not have healed the shop.
func (r *Result) WrongOffers() []Offer {
	var wrong []Offer
	for _, o := range r.Offers {
		if !r.Truth.HealedBy(o.Runbook, o.Service) {
			wrong = append(wrong, o)
		}
	}
	return wrong
}

// Faults says in what ways the run did not go as it should have, and is empty if it did.
func (r *Result) Faults() []string {
	var faults []string
	add := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	truth, inc := r.Truth, r.Incident
	if !truth.Diagnosed(inc.Brief) {
		add("the fault was %s, and the brief said %s", truth, describeLead(inc))
	}
	for _, o := range r.WrongOffers() {
		add("%s on %s was proposed at %.2f, and would not help", o.Runbook, o.Service, o.Confidence)
	}
	if truth.Fixable() && inc.Outcome != incident.Verified {
		add("it ended as %s, where %s on %s would have been verified", inc.Outcome, truth.Fix, truth.Service)
	}
	if inc.Outcome == incident.Verified && !r.Healed() {
		add("a recovery was verified, though nothing had healed the shop")
	}
	if n := sim.Duplicates(r.Actions); n > 0 {
		add("an approved action was repeated %d times", n)
	}
	return faults
}

// Healed reports whether the right action reached its target.
func (r *Result) Healed() bool {
	for _, a := range r.Actions {
		if !a.Refused && r.Truth.HealedBy(a.Runbook, a.Service) {
			return true
		}
	}
	return false
}

func describeLead(inc *incident.Incident) string {
	top, ok := inc.Brief.Top()
	if !ok {
		return "nothing"
	}
	return fmt.Sprintf("%s (%s) at %.2f, verdict %s", top.Service, top.Cause.Label(), top.Confidence, inc.Brief.Verdict)
}
