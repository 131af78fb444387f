package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

// Bounds that keep the brief of a large incident readable.
const maxAffected, maxMoments, maxEdges = 50, 5, 150

// felt is the strength from which a symptom counts as harm done.
const felt = 1.5 * notable

// affected returns the services whose callers can feel the incident, the worst first.
func (in *incident) affected() []*service {
	hurt := slices.DeleteFunc(slices.Clone(in.services), func(s *service) bool { return s.symptom() < felt })
	slices.SortStableFunc(hurt, func(a, b *service) int { return cmp.Compare(b.symptom(), a.symptom()) })
	return hurt[:min(len(hurt), maxAffected)]
}

func (w *writer) timeline(affected []*service) {
	add := func(at int64, kind brief.MomentKind, service, text string) {
		w.brief.Timeline = append(w.brief.Timeline, brief.Moment{Time: moment(at), Kind: kind, Service: service, Text: text})
	}
	changes := slices.DeleteFunc(slices.Clone(w.data.Changes), func(c telemetry.Change) bool { return !w.covers(c.Time.UnixMilli()) })
	distance := func(c telemetry.Change) int64 { return max(w.onset-c.Time.UnixMilli(), c.Time.UnixMilli()-w.onset) }
	slices.SortFunc(changes, func(a, b telemetry.Change) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(a.Service, b.Service))
	})
	for _, c := range folded(changes[:min(len(changes), maxMoments)]) {
		add(c.Time.UnixMilli(), brief.Changed, c.Service, c.Service+": "+changeText(c))
	}
	if !w.brief.Onset.IsZero() {
		lead := w.suspects[0]
		add(w.onset, brief.Began, lead.name, lead.name+": "+symptoms[lead.findings[0].kind])
		for _, s := range affected[:min(len(affected), maxMoments)] {
			if f := s.best(latency, failures); s != lead && f != nil && f.weight >= notable {
				add(f.onset, brief.Spread, s.name, s.name+": "+symptoms[f.kind])
			}
		}
	}
	for _, a := range w.alerts[:min(len(w.alerts), maxMoments)] {
		text := cmp.Or(a.Name, "the alert") + " fired"
		if a.Service != "" {
			text += " on " + a.Service
		}
		if !a.StartsAt.IsZero() {
			add(a.StartsAt.UnixMilli(), brief.Alerted, a.Service, text)
		}
	}
}

// folded makes one entry of a change that several witnesses saw within a minute, such as a new image
// and the new version in the telemetry.
func folded(changes []telemetry.Change) (once []telemetry.Change) {
	slices.SortStableFunc(changes, func(a, b telemetry.Change) int { return a.Time.Compare(b.Time) })
	for _, c := range changes {
		i := slices.IndexFunc(once, func(first telemetry.Change) bool {
			return first.Service == c.Service && first.Kind == c.Kind && c.Time.Sub(first.Time) <= time.Minute
		})
		if i < 0 {
			once = append(once, c)
		} else if !strings.Contains(once[i].Description, c.Description) {
			once[i].Description = strings.TrimPrefix(once[i].Description+"; "+c.Description, "; ")
		}
	}
	return once
}

// neighbourhood keeps the edges among the suspects and the affected, and those of the lead.
func (w *writer) neighbourhood(affected []*service) {
	shown := map[*service]bool{}
	for _, s := range affected {
		shown[s] = true
	}
	var lead *service
	for i, s := range w.suspects[:min(len(w.suspects), brief.MaxHypotheses)] {
		if shown[s] = true; i == 0 {
			lead = s
		}
	}
	for _, s := range w.services {
		for _, callee := range s.callees {
			if (shown[s] && shown[callee] || s == lead || callee == lead) && len(w.brief.Graph) < maxEdges {
				w.brief.Graph = append(w.brief.Graph, telemetry.Edge{Caller: s.name, Callee: callee.name})
			}
		}
	}
}

// blindSpots names what the data lack.
func (in *incident) blindSpots() []string {
	d := in.data
	if len(d.Series)+len(d.Operations)+len(d.Logs) == 0 {
		if len(d.BlindSpots) > 0 {
			return nil
		}
		return []string{"There are no metrics, spans or logs for this time."}
	}
	var spots []string
	if in.alerted <= in.from || in.alerted > in.to+max(aftermath, 3*in.step) {
		const stamp = "2006-01-02 15:04"
		spots = append(spots, fmt.Sprintf("The data run from %s to %s UTC, so they cannot show what changed before the alert at %s. Check the time zone.",
			d.Range.From.UTC().Format(stamp), d.Range.To.UTC().Format(stamp), moment(in.alerted).Format(stamp)))
	}
	// A source that gives blind spots of its own has already said which signals it lacks.
	if missing := missingSignals(d); len(missing) > 0 && len(d.BlindSpots) == 0 {
		spots = append(spots, fmt.Sprintf("The data lack %s, so a fault that shows only there would be missed.", list(missing)))
	}
	if len(in.services) > 1 && !in.linked() {
		spots = append(spots, "No dependencies are known, so a service that only waits for another can look like the origin.")
	}
	if unseen := in.unseen(); len(unseen) > 0 {
		spots = append(spots, fmt.Sprintf("There is no telemetry from %s itself.", list(unseen)))
	}
	if len(in.suspects) > 0 {
		if lead := in.suspects[0]; lead.reports && !lead.measures(cpu) && !lead.measures(memory) {
			spots = append(spots, fmt.Sprintf("There are no CPU or memory metrics of %s, so a shortage of a resource cannot be ruled out.", lead.name))
		}
	}
	return spots
}

func missingSignals(d *telemetry.Data) []string {
	var missing []string
	for i, count := range []int{len(d.Series), len(d.Operations), len(d.Logs)} {
		if count == 0 {
			missing = append(missing, []string{"metrics", "spans", "logs"}[i])
		}
	}
	return missing
}

// unseen returns those of the alerting services and the lead that are known only from others.
func (in *incident) unseen() []string {
	var names []string
	for _, a := range in.alerts {
		names = append(names, a.Service)
	}
	if len(in.suspects) > 0 {
		names = append(names, in.suspects[0].name)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" || in.graph[name].reports })
}
