package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/memory"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/telemetry"
)

// The answers go into a model's context, so lists are short.
const (
	usualPage, longestPage = 20, 100
	listedAlerts           = 10
	recalled               = 5
)

func (o Options) addIncidentTools(s *mcp.Server) {
	add(s, "list_incidents", "Incidents, with those that wait for a person first and then the newest.", o.list)
	add(s, "get_incident", "An incident's state, first alerts, proposal, decision, verification and postmortem.", o.incident)
	add(s, "get_brief", "An incident's brief: ranked hypotheses, the evidence for and against each, blind spots and open questions.", o.brief)
	add(s, "diagnose", "Reads the telemetry and writes a brief for a service that looks unwell. It opens no incident.", o.diagnose)
	add(s, "recall", "Past incidents that resemble a description, with their cause and what fixed them.", o.recall)
}

// add offers a tool that answers with JSON, in the shapes of the HTTP API.
func add[In, Out any](s *mcp.Server, name, description string, run func(context.Context, In) (Out, error)) {
	mcp.AddTool(s, readOnly(name, description), func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		out, err := run(ctx, in)
		if err != nil {
			return nil, nil, err
		}
		var encoded strings.Builder
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(out)
		return text(encoded.String(), false), nil, err
	})
}

type listArgs struct {
	State  incident.State `json:"state,omitempty" jsonschema:"Such as awaiting_approval, escalated or done."`
	Open   bool           `json:"open,omitempty" jsonschema:"Only incidents that still take alerts."`
	Search string         `json:"search,omitempty" jsonschema:"Words in the title, environment, services or leading hypothesis."`
	Limit  int            `json:"limit,omitempty" jsonschema:"20 by default, and at most 100."`
	Offset int            `json:"offset,omitempty"`
}

type incidentList struct {
	Incidents []incident.Summary `json:"incidents"`
	Total     int                `json:"total"`
}

func (o Options) list(ctx context.Context, a listArgs) (incidentList, error) {
	if a.State != "" && !slices.Contains(incident.States, a.State) {
		return incidentList{}, fmt.Errorf("state must be one of %v", incident.States)
	}
	if a.Limit < 0 || a.Offset < 0 {
		return incidentList{}, errors.New("limit and offset cannot be negative")
	}
	page, total, err := o.Incidents.Incidents(ctx, store.Filter{
		State: a.State, Open: a.Open, Search: a.Search, Offset: a.Offset, Limit: min(cmp.Or(a.Limit, usualPage), longestPage),
	})
	return incidentList{append([]incident.Summary{}, page...), total}, err
}

func (o Options) incident(ctx context.Context, w which) (*incident.Incident, error) {
	inc, err := o.find(ctx, w, listedAlerts)
	if err != nil {
		return nil, err
	}
	shown := *inc
	shown.Brief = nil
	return &shown, nil
}

type briefOf struct {
	Incident incident.ID `json:"incident"`
	brief.Brief
}

func (o Options) brief(ctx context.Context, w which) (briefOf, error) {
	inc, err := o.find(ctx, w, 0)
	if err != nil {
		return briefOf{}, err
	}
	if inc.Brief == nil {
		return briefOf{}, fmt.Errorf("%s has no brief yet; its state is %s", inc.ID, inc.State)
	}
	return briefOf{inc.ID, withoutCharts(*inc.Brief)}, nil
}

// withoutCharts drops the points of the charts, which are most of a brief's bytes and little use to a model.
func withoutCharts(b brief.Brief) brief.Brief {
	b.Evidence = slices.Clone(b.Evidence)
	for i := range b.Evidence {
		b.Evidence[i].Chart = nil
	}
	return b
}

type diagnoseArgs struct {
	Service     string                `json:"service"`
	At          string                `json:"at,omitempty" jsonschema:"An RFC 3339 time at which it was unwell. Now by default."`
	Environment telemetry.Environment `json:"environment,omitzero"`
}

func (o Options) diagnose(ctx context.Context, a diagnoseArgs) (brief.Brief, error) {
	if strings.TrimSpace(a.Service) == "" {
		return brief.Brief{}, errors.New("service cannot be empty")
	}
	at := o.Clock.Now()
	if a.At != "" {
		var err error
		if at, err = time.Parse(time.RFC3339, a.At); err != nil {
			return brief.Brief{}, errors.New("at must be an RFC 3339 time, such as 2027-01-03T03:15:00Z")
		}
	}
	asked := alert.Alert{Name: "Diagnosis on request", Status: alert.Firing, Service: secret.Mask(a.Service), Environment: a.Environment, StartsAt: at}
	result, err := o.Diagnoser.Diagnose(ctx, a.Environment, []alert.Alert{asked}, at)
	return withoutCharts(result.Brief), err
}

type recallArgs struct {
	Text string `json:"text" jsonschema:"Services with their symptoms or a cause, as in: cart memory up, or: payment crash."`
}

type matchList struct {
	Matches []memory.Match `json:"matches"`
}

func (o Options) recall(ctx context.Context, a recallArgs) (matchList, error) {
	matches, err := o.Memory.Search(ctx, secret.Mask(a.Text), recalled)
	return matchList{append([]memory.Match{}, matches...)}, err
}
