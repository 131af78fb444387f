package api

import (
	"context"

	"github.com/agent99/agent99/internal/health"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/memory"
	"github.com/agent99/agent99/internal/store"
)

// EpisodeList is a page of memory, newest first.
type EpisodeList struct {
	Episodes []memory.Episode `json:"episodes"`
	Total    int              `json:"total"`
}

// AuditList is a page of the audit log, newest first.
type AuditList struct {
	Rows []store.AuditRow `json:"rows"`
}

type auditInput struct {
	Before   int64  `query:"before" minimum:"0" doc:"The id of the last row of the previous page"`
	Incident string `query:"incident"`
	Kind     string `query:"kind"`
	People   bool   `query:"people" doc:"Only what people did"`
	Limit    int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
}

func (s *server) operationRoutes() {
	route(s, "GET /api/v1/status", "status", "Get the state of each part, failing tasks, rejected webhooks and the last 30 days' figures",
		func(ctx context.Context, _ *struct{}) (health.Report, error) { return s.Health.Report(ctx) })
	route(s, "GET /api/v1/audit", "list-audit", "List the audit log", s.listAudit)
	route(s, "GET /api/v1/episodes", "list-episodes", "List remembered incidents",
		func(ctx context.Context, in *Page) (EpisodeList, error) {
			episodes, total, err := s.store.Episodes(ctx, in.Offset, in.Limit)
			return EpisodeList{episodes, total}, err
		})
	forApprovers(s, "DELETE /api/v1/episodes/{id}", "forget-episode", "Forget an incident's episode",
		func(ctx context.Context, in *IncidentPath, by incident.Actor) (struct{}, error) {
			return struct{}{}, s.Engine.Forget(ctx, in.id, by)
		})
}

func (s *server) listAudit(ctx context.Context, in *auditInput) (list AuditList, err error) {
	filter := store.AuditFilter{Before: in.Before, Kind: incident.EventKind(in.Kind), People: in.People, Limit: in.Limit}
	if in.Incident != "" {
		if filter.Incident, err = incident.ParseID(in.Incident); err != nil {
			return list, err
		}
	}
	list.Rows, err = s.store.Audit(ctx, filter)
	return list, err
}
