package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2/sse"

	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/incident"
)

// AskRequest is a follow-up question.
type AskRequest struct {
	Question string `json:"question" minLength:"1" maxLength:"4000" doc:"Free-form with a model; else \"evidence N\", \"check N\" or \"rule out N: reason\""`
}

// AnswerDelta is the next piece of an answer.
type AnswerDelta struct {
	Text string `json:"text"`
}

// AnswerFailure ends a stream that has no answer.
type AnswerFailure struct {
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

// ExchangeList is an incident's follow-ups, oldest first.
type ExchangeList struct {
	Exchanges []incident.Exchange `json:"exchanges"`
}

type askInput struct {
	IncidentPath
	Body AskRequest
}

func (s *server) followUpRoutes() {
	ask := func(ctx context.Context, in *askInput, stream func(string)) (incident.Exchange, error) {
		who := auth.From(ctx)
		return s.Engine.Ask(ctx, in.id, incident.Question{Text: in.Body.Question, By: who.Actor, ReadOnly: who.MayDecide() != nil}, stream)
	}
	route(s, "POST /api/v1/incidents/{id}/ask", "ask", "Ask a follow-up question",
		func(ctx context.Context, in *askInput) (incident.Exchange, error) { return ask(ctx, in, nil) })
	sse.Register(s.api, operation("POST /api/v1/incidents/{id}/ask/stream", "ask-streamed", "Ask a follow-up question, and read the answer as it comes"),
		map[string]any{"delta": AnswerDelta{}, "answer": incident.Exchange{}, "failure": AnswerFailure{}},
		func(ctx context.Context, in *askInput, send sse.Sender) {
			// A send fails only when the client has gone.
			if exchange, err := ask(ctx, in, func(text string) { _ = send.Data(AnswerDelta{text}) }); err != nil {
				_ = send.Data(AnswerFailure{Status(err), err.Error()})
			} else {
				_ = send.Data(exchange)
			}
		})
	route(s, "GET /api/v1/incidents/{id}/exchanges", "list-exchanges", "List an incident's follow-ups",
		func(ctx context.Context, in *IncidentPath) (ExchangeList, error) {
			if _, err := s.store.Incident(ctx, in.id, 0); err != nil {
				return ExchangeList{}, err
			}
			exchanges, err := s.store.Exchanges(ctx, in.id)
			return ExchangeList{exchanges}, err
		})
}
