package api

import (
	"context"

	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
)

// DecisionRequest names the exact proposal that is being decided.
type DecisionRequest struct {
	ProposalHash string `json:"proposal_hash" minLength:"1" maxLength:"128"`
	Reason       string `json:"reason,omitempty" maxLength:"2000"`
}

// CloseRequest may record the true cause, which memory learns from.
type CloseRequest struct {
	Service string      `json:"service,omitempty" maxLength:"200"`
	Cause   brief.Cause `json:"cause,omitempty"`
	Note    string      `json:"note,omitempty" maxLength:"2000"`
}

type decisionInput struct {
	IncidentPath
	Body DecisionRequest
}

type closeInput struct {
	IncidentPath
	Body *CloseRequest
}

// forApprovers is route for an operation that a viewer may not use.
func forApprovers[In, Out any](s *server, pattern, id, summary string, handle func(context.Context, *In, incident.Actor) (Out, error)) {
	route(s, pattern, id, summary, func(ctx context.Context, in *In) (out Out, err error) {
		who := auth.From(ctx)
		if err := who.MayDecide(); err != nil {
			return out, err
		}
		return handle(ctx, in, who.Actor)
	})
}

func (s *server) decisionRoutes() {
	decide := func(approved bool) func(context.Context, *decisionInput, incident.Actor) (*incident.Incident, error) {
		return func(ctx context.Context, in *decisionInput, by incident.Actor) (*incident.Incident, error) {
			return s.Engine.Decide(ctx, in.id, incident.Decision{ProposalHash: in.Body.ProposalHash, Approved: approved, By: by, Reason: in.Body.Reason})
		}
	}
	forApprovers(s, "POST /api/v1/incidents/{id}/approve", "approve", "Approve the proposal; 409 if it is stale or decided", decide(true))
	forApprovers(s, "POST /api/v1/incidents/{id}/reject", "reject", "Reject the proposal; 409 if it is stale or decided", decide(false))
	forApprovers(s, "POST /api/v1/incidents/{id}/close", "close", "Close an incident, or record the true cause of a closed one",
		func(ctx context.Context, in *closeInput, by incident.Actor) (*incident.Incident, error) {
			closure := incident.Closure{By: by}
			if b := in.Body; b != nil {
				closure.Service, closure.Cause, closure.Note = b.Service, b.Cause, b.Note
			}
			return s.Engine.Close(ctx, in.id, closure)
		})
	forApprovers(s, "POST /api/v1/incidents/{id}/investigate", "investigate", "Investigate an escalated incident again",
		func(ctx context.Context, in *IncidentPath, by incident.Actor) (struct{}, error) {
			return struct{}{}, s.Engine.Reinvestigate(ctx, in.id, by)
		})
	forApprovers(s, "POST /api/v1/incidents/{id}/retry", "retry", "Try an incident's failing tasks now",
		func(ctx context.Context, in *IncidentPath, by incident.Actor) (struct{}, error) {
			return struct{}{}, s.Engine.Retry(ctx, in.id, by)
		})
}
