package api

import (
	"context"
	"fmt"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/telemetry"
)

// Page selects part of a list.
type Page struct {
	Limit  int `query:"limit" default:"50" minimum:"1" maximum:"1000"`
	Offset int `query:"offset" minimum:"0"`
}

// IncidentList is a page of incidents, with those that need a person first and then the newest.
type IncidentList struct {
	Incidents []incident.Summary `json:"incidents"`
	Total     int                `json:"total"`
	Limit     int                `json:"limit"`
	Offset    int                `json:"offset"`
}

// EventList is a stretch of an incident's activity.
type EventList struct {
	Events []incident.Event `json:"events"`
}

// Export is what an incident's investigation saw.
type Export struct {
	Alerts    []alert.Alert   `json:"alerts"`
	Telemetry *telemetry.Data `json:"telemetry"`
}

type listInput struct {
	Page
	State    string `query:"state"`
	Severity string `query:"severity" enum:"critical,warning,info"`
	Open     bool   `query:"open" doc:"Only incidents that still take alerts"`
	Search   string `query:"q" maxLength:"200" doc:"Words in the id, title, environment, services or lead"`
}

type eventsInput struct {
	IncidentPath
	After int64 `query:"after" minimum:"0" doc:"The seq of the last event already seen"`
	Limit int   `query:"limit" default:"1000" minimum:"1" maximum:"1000"`
}

type markdown struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (s *server) incidentRoutes() {
	route(s, "GET /api/v1/incidents", "list-incidents", "List incidents", s.listIncidents)
	route(s, "GET /api/v1/incidents/{id}", "get-incident", "Get an incident with its brief and proposal",
		func(ctx context.Context, in *IncidentPath) (*incident.Incident, error) {
			return s.Engine.Incident(ctx, in.id)
		})
	route(s, "GET /api/v1/incidents/{id}/events", "list-events", "List an incident's events, oldest first", s.listEvents)
	route(s, "GET /api/v1/incidents/{id}/telemetry", "export-incident", "Get the telemetry that the investigation gathered", s.export)
	huma.Register(s.api, operation("GET /api/v1/incidents/{id}/postmortem", "get-postmortem", "Get the postmortem as Markdown"), s.postmortem)
}

func (s *server) listIncidents(ctx context.Context, in *listInput) (IncidentList, error) {
	if in.State != "" && !slices.Contains(incident.States, incident.State(in.State)) {
		return IncidentList{}, fmt.Errorf("%w: the state %q is not one of %v", incident.ErrInvalid, in.State, incident.States)
	}
	page, total, err := s.store.Incidents(ctx, store.Filter{
		State: incident.State(in.State), Severity: alert.Severity(in.Severity), Open: in.Open, Search: in.Search, Limit: in.Limit, Offset: in.Offset,
	})
	return IncidentList{Incidents: page, Total: total, Limit: in.Limit, Offset: in.Offset}, err
}

func (s *server) listEvents(ctx context.Context, in *eventsInput) (EventList, error) {
	events, err := s.store.Events(ctx, in.id, in.After, in.Limit)
	if err == nil && len(events) == 0 {
		_, err = s.store.Incident(ctx, in.id, 0)
	}
	return EventList{events}, err
}

func (s *server) export(ctx context.Context, in *IncidentPath) (Export, error) {
	_, alerts, err := s.store.WithSymptoms(ctx, in.id, false)
	if err != nil {
		return Export{}, err
	}
	data, err := s.store.Telemetry(ctx, in.id)
	if err != nil {
		return Export{}, err
	}
	if data == nil {
		return Export{}, fmt.Errorf("%w: %s has no telemetry: it has not been investigated, or is past the retention", incident.ErrConflict, in.id)
	}
	return Export{Alerts: alerts, Telemetry: data}, nil
}

func (s *server) postmortem(ctx context.Context, in *IncidentPath) (*markdown, error) {
	inc, err := s.store.Incident(ctx, in.id, 0)
	if err == nil && inc.Postmortem == "" {
		err = fmt.Errorf("%w: %s has not ended", incident.ErrConflict, in.id)
	}
	if err != nil {
		return nil, s.failure(ctx, err)
	}
	return &markdown{"text/markdown; charset=utf-8", []byte(inc.Postmortem)}, nil
}
