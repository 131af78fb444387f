package incident

// Outcome is how an incident ended.
type Outcome string

// The outcomes.
const (
	Verified    Outcome = "verified"     // the runbook ran and the telemetry recovered
	Failed      Outcome = "failed"       // the runbook ran and the telemetry did not recover
	Unverified  Outcome = "unverified"   // the runbook ran, and the telemetry could not show whether it helped
	NotRun      Outcome = "not_run"      // the runbook was approved but could not be run
	Uncertain   Outcome = "uncertain"    // nobody can tell whether the runbook ran
	Rejected    Outcome = "rejected"     // a person rejected the proposal
	Expired     Outcome = "expired"      // nobody decided in time
	NoRunbook   Outcome = "no_runbook"   // nothing safe could be proposed
	SelfHealed  Outcome = "recovered"    // every alert resolved before anything was run
	ClosedEarly Outcome = "closed_early" // a person closed it while it was being worked
	Merged      Outcome = "merged"       // its alerts turned out to belong to another incident
)

var outcomeLabels = map[Outcome]string{
	Verified: "Recovery verified", Failed: "The fix did not help", Unverified: "Recovery could not be verified",
	NotRun: "The fix was not run", Uncertain: "The fix may or may not have run", Rejected: "The proposal was rejected",
	Expired: "The proposal expired", NoRunbook: "No fix was proposed", SelfHealed: "Recovered by itself",
	ClosedEarly: "Closed by a person", Merged: "Merged into another incident",
}

// Label is the outcome as a person would say it.
func (o Outcome) Label() string { return outcomeLabels[o] }
