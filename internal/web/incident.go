package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
)

const (
	// The overview shows a few unlike alerts from among the first. All have a tab of their own.
	overviewAlerts, sampledAlerts = 5, 50
	// feedLength is how many events a page opens with. The audit log has them all.
	feedLength = 200
)

type incidentView struct {
	frame
	*incident.Incident
	// Tab is the path below the incident's own.
	Tab string
	// Activity is newest first.
	Activity         []store.AuditRow
	Exchanges        []incident.Exchange
	Run              *Run
	HasModel, DryRun bool
}

// view reads the activity before the incident, so that no change falls between the page and its stream.
func (c *console) view(r *http.Request, id incident.ID, tab string, alerts, events int) (*incidentView, error) {
	v := &incidentView{Tab: tab, HasModel: c.Engine.Agent.HasModel(), DryRun: c.Engine.Config.Remediation.DryRun}
	var err error
	if v.Activity, err = c.store.Audit(r.Context(), store.AuditFilter{Incident: id, Limit: events}); err != nil {
		return nil, err
	}
	if v.Incident, err = c.store.Incident(r.Context(), id, alerts); err != nil {
		return nil, err
	}
	v.frame = c.frame(r, id.String()+" "+v.Title, "/")
	if v.Stream = v.path("/stream"); len(v.Activity) > 0 {
		v.Stream += fmt.Sprintf("?after=%d", v.Activity[0].Seq)
	}
	if c.Demo != nil {
		v.Run = c.Demo.Playing(v.Environment)
	}
	return v, nil
}

func (c *console) showIncident(w http.ResponseWriter, r *http.Request, id incident.ID) error {
	v, err := c.view(r, id, "", sampledAlerts, feedLength)
	if err != nil {
		return err
	}
	if v.Exchanges, err = c.store.Exchanges(r.Context(), id); err != nil {
		return err
	}
	return c.show(w, r, incidentPage(v))
}

func (c *console) showAlerts(w http.ResponseWriter, r *http.Request, id incident.ID) error {
	v, err := c.view(r, id, "/alerts", incident.MaxListed, 1)
	if err != nil {
		return err
	}
	return c.show(w, r, alertsPage(v))
}

func (v *incidentView) path(below string) string { return pathOf(v.ID) + below }

// affected lists the services that alert, and then the others in the blast radius.
func (v *incidentView) affected() []string {
	services := slices.Clone(v.Services)
	if v.Brief != nil {
		for _, s := range v.Brief.BlastRadius {
			if !slices.Contains(v.Services, s) {
				services = append(services, s)
			}
		}
	}
	return services
}

func (v *incidentView) evidence(ids []string) (cited []brief.Evidence) {
	for _, id := range ids {
		if i := slices.IndexFunc(v.Brief.Evidence, func(e brief.Evidence) bool { return e.ID == id }); i >= 0 {
			cited = append(cited, v.Brief.Evidence[i])
		}
	}
	return cited
}

func (v *incidentView) uncited() []brief.Evidence {
	return slices.DeleteFunc(slices.Clone(v.Brief.Evidence), func(e brief.Evidence) bool {
		return slices.ContainsFunc(v.Brief.Hypotheses, func(h brief.Hypothesis) bool {
			return slices.Contains(h.Supporting, e.ID) || slices.Contains(h.Contradicting, e.ID)
		})
	})
}

// contenders are the hypotheses that the first screen names: two when the evidence cannot choose,
// and none when it supports none.
func (v *incidentView) contenders() []brief.Hypothesis {
	switch v.Brief.Verdict {
	case brief.Ambiguous:
		return head(v.Brief.Hypotheses, 2)
	case brief.Inconclusive:
		return nil
	}
	return head(v.Brief.Hypotheses, 1)
}

// plausible counts the hypotheses that are not folded away. The best always shows.
func (v *incidentView) plausible() int {
	n := len(v.Brief.Hypotheses)
	for n > 1 && v.Brief.Hypotheses[n-1].Confidence < brief.NegligibleBelow {
		n--
	}
	return n
}

// standing is the decision on the latest proposal. One on a proposal since replaced does not count.
func (v *incidentView) standing() *incident.Decision {
	if v.Decision == nil || v.Proposal == nil || v.Decision.ProposalHash != v.Proposal.Hash {
		return nil
	}
	return v.Decision
}

// unknown reads like "2 open questions and 1 blind spot".
func (v *incidentView) unknown() string {
	var parts []string
	if n := len(v.Brief.OpenQuestions); n > 0 {
		parts = append(parts, count(n, "open question"))
	}
	if n := len(v.Brief.BlindSpots); n > 0 {
		parts = append(parts, count(n, "blind spot"))
	}
	return strings.Join(parts, " and ")
}

// escalation splits the reason from the config that may follow it.
func (v *incidentView) escalation() (reason, config string) {
	reason, config, _ = strings.Cut(v.Escalation, "\n\n")
	return reason, config
}

// stage is a step of the lifecycle as the page's header shows it.
type stage struct {
	Name string
	// Status is "done", "now", "stopped" or empty.
	Status string
}

func (v *incidentView) stages() []stage {
	reached := []bool{
		v.Brief != nil, v.standing() != nil && v.Decision.Approved,
		v.Remediation != nil && v.Verification != nil, v.Outcome == incident.Verified,
	}
	stages := []stage{{Name: "Diagnose"}, {Name: "Approve"}, {Name: "Fix"}, {Name: "Verify"}}
	for i := range stages {
		if stages[i].Status = "done"; reached[i] {
			continue
		}
		if stages[i].Status = "now"; v.State.Ended() {
			stages[i].Status = "stopped"
		}
		break
	}
	return stages
}

// entry is a line of the timeline.
type entry struct {
	At         time.Time
	Tone, Text string
}

// day is the date of an entry, for a timeline that runs past midnight.
func (e entry) day() string { return e.At.UTC().Format("2 Jan 2006") }

var momentTones = map[brief.MomentKind]string{brief.Changed: "accent", brief.Began: "warn", brief.Alerted: "bad"}

// timeline joins what the telemetry shows with what was done about it.
func (v *incidentView) timeline() []entry {
	var entries []entry
	if v.Brief != nil {
		for _, m := range v.Brief.Timeline {
			entries = append(entries, entry{m.Time, momentTones[m.Kind], m.Text})
		}
	}
	entries = append(entries, entry{v.OpenedAt, "", "The incident opened."}, entry{v.BriefedAt, "", "The first brief was ready."})
	for _, r := range tail(v.Revisions, 10) {
		entries = append(entries, entry{r.At, "", r.Why})
	}
	if p := v.Proposal; p != nil {
		entries = append(entries, entry{p.ProposedAt, "", "Proposed: " + p.Action})
	}
	if d := v.standing(); d != nil {
		entries = append(entries, entry{d.At, "accent", d.By.Name + " " + d.Verb() + " it."})
	}
	if r := v.Remediation; r != nil {
		entries = append(entries, entry{r.StartedAt, "good", "The fix began."})
	}
	entries = append(entries, entry{v.EndedAt, statusOf(v.Summary).Tone, v.Outcome.Label() + "."})
	if c := v.Closure; c != nil {
		entries = append(entries, entry{c.At, "accent", c.By.Name + " closed the incident."})
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.At.IsZero() })
	slices.SortStableFunc(entries, func(a, b entry) int { return a.At.Compare(b.At) })
	return entries
}

func (v *incidentView) alertSample() (sample []incident.Member) {
	for _, a := range v.Alerts {
		if !slices.ContainsFunc(sample, func(b incident.Member) bool { return a.Name == b.Name && a.Service == b.Service }) {
			sample = append(sample, a)
		}
	}
	return head(sample, overviewAlerts)
}

// alertGroup is the alerts of one service.
type alertGroup struct {
	Service string
	Alerts  []incident.Member
	Firing  int
}

func (v *incidentView) alertGroups() (groups []*alertGroup) {
	byService := map[string]*alertGroup{}
	for _, a := range v.Alerts {
		g := byService[a.Service]
		if g == nil {
			g = &alertGroup{Service: cmp.Or(a.Service, "No service")}
			byService[a.Service], groups = g, append(groups, g)
		}
		if g.Alerts = append(g.Alerts, a); firing(a) {
			g.Firing++
		}
	}
	return groups
}
