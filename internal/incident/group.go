package incident

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/telemetry"
)

// Anchor records when an incident's alerts on one service, or from one of the sender's groups, started.
// New alerts are matched against anchors, so that grouping never reads all of an incident's alerts.
type Anchor struct {
	Name        string
	Incident    ID
	First, Last time.Time
}

func serviceAnchor(service string) string { return "service:" + service }

func affectedAnchor(service string) string { return "affected:" + service }

// Affected returns anchors for the services that a convincing brief shows to be hurt and that do not
// alert yet. The graph cannot tie them all: neighbours on one host need not call each other.
func (i *Incident) Affected(now time.Time) (anchors []Anchor) {
	if !i.Lead.Convincing() || i.Brief.Onset.IsZero() {
		return nil
	}
	services := append([]string{i.Lead.Service}, i.Brief.BlastRadius[:min(len(i.Brief.BlastRadius), MaxServices)]...)
	slices.Sort(services)
	for _, service := range slices.Compact(services) {
		if !slices.Contains(i.Services, service) {
			anchors = append(anchors, Anchor{Name: affectedAnchor(service), Incident: i.ID, First: i.Brief.Onset, Last: now})
		}
	}
	return anchors
}

// AffectedBy names the anchors that other incidents have if their briefs show this one's services to be hurt.
func (i *Incident) AffectedBy() []string {
	names := []string{}
	for _, service := range i.Services {
		if service != telemetry.OwnService {
			names = append(names, affectedAnchor(service))
		}
	}
	return names
}

// A group has two anchors, because it ties alerts together only where the graph cannot judge.
func groupAnchor(group string, inGraph bool) string {
	return fmt.Sprintf("group:%t:%s", inGraph, group)
}

// Link is a reason for an alert to join an incident.
type Link struct {
	Incident ID
	Reason   string
	// Explains is set when the alert's service is a dependency of one in the incident.
	Explains bool
}

// Takes reports whether an incident would take an alert that is tied to it. The alert is near in time
// to the one it is tied to, or else on the same service.
type Takes func(id ID, a alert.Alert, near bool) bool

// Grouper decides which incidents the new alerts of one environment belong to.
type Grouper struct {
	graph   Graph
	window  time.Duration
	known   map[[2]string][]route
	anchors map[string][]*Anchor
	moved   map[*Anchor]bool
}

// NewGrouper returns a Grouper for alerts that start at most window apart.
func NewGrouper(graph Graph, window time.Duration) *Grouper {
	return &Grouper{graph: graph, window: window, known: map[[2]string][]route{}, anchors: map[string][]*Anchor{}, moved: map[*Anchor]bool{}}
}

// route is an anchor that an alert could join through.
type route struct {
	anchor string
	link   Link
}

// routes lists them best first.
func (g *Grouper) routes(a alert.Alert) []route {
	key := [2]string{a.Service, a.Group}
	routes, known := g.known[key]
	if known {
		return routes
	}
	if a.Service != "" {
		routes = append(routes, route{serviceAnchor(a.Service), Link{Reason: a.Service + " is already alerting"}})
	}
	// Trouble in the agent is never part of the trouble it watches.
	if a.Service != telemetry.OwnService {
		for _, t := range g.graph.ties(a.Service) {
			routes = append(routes, route{serviceAnchor(t.service), Link{Reason: t.reason(a.Service), Explains: t.kind == dependant}})
		}
		routes = append(routes, route{affectedAnchor(a.Service), Link{Reason: "the brief already showed " + a.Service + " to be affected"}})
		if byGroup := (Link{Reason: "the sender put it in the same group"}); a.Group != "" {
			routes = append(routes, route{groupAnchor(a.Group, false), byGroup})
			if !g.graph.knows(a.Service) {
				routes = append(routes, route{groupAnchor(a.Group, true), byGroup})
			}
		}
	}
	g.known[key] = routes
	return routes
}

// Wants lists the names of the anchors that alerts could match, for Load.
func (g *Grouper) Wants(alerts []alert.Alert) []string {
	names := map[string]bool{}
	for _, a := range alerts {
		for _, r := range g.routes(a) {
			names[r.anchor] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Load adds stored anchors.
func (g *Grouper) Load(anchors []Anchor) {
	for _, a := range anchors {
		g.anchors[a.Name] = append(g.anchors[a.Name], &a)
	}
}

// Links lists the incidents that a could join, among those that take it, best reason first and each once.
func (g *Grouper) Links(a alert.Alert, takes Takes) []Link {
	var links []Link
	for i, r := range g.routes(a) {
		sameService := i == 0 && a.Service != ""
		for _, anchor := range g.anchors[r.anchor] {
			near := !a.StartsAt.Before(anchor.First.Add(-g.window)) && !a.StartsAt.After(anchor.Last.Add(g.window))
			if (near || sameService) && !slices.ContainsFunc(links, func(l Link) bool { return l.Incident == anchor.Incident }) && takes(anchor.Incident, a, near) {
				r.link.Incident = anchor.Incident
				links = append(links, r.link)
			}
		}
		if sameService && len(links) > 0 {
			break // Its service has an incident already.
		}
	}
	return links
}

func (t tie) reason(service string) string {
	switch t.kind {
	case dependency:
		return service + " depends on " + t.service
	case dependant:
		return t.service + " depends on " + service
	default:
		return service + " and " + t.service + " both depend on " + t.shared
	}
}

// Order arranges alerts so that each comes after one that it is connected to, if there is any. Placing
// them in this order gives the same incidents however the sender sorted them.
func (g *Grouper) Order(alerts []alert.Alert, takes Takes) []alert.Alert {
	waiting := map[string][]int{}
	for i, a := range alerts {
		for _, name := range g.own(a) {
			waiting[name] = append(waiting[name], i)
		}
	}
	ordered, taken := make([]alert.Alert, 0, len(alerts)), make([]bool, len(alerts))
	take := func(i int) {
		if !taken[i] {
			taken[i], ordered = true, append(ordered, alerts[i])
		}
	}
	for i, a := range alerts {
		if len(g.Links(a, takes)) > 0 {
			take(i)
		}
	}
	followed := map[[2]string]bool{}
	for next, unlinked := 0, 0; next < len(alerts); next++ {
		for ; next == len(ordered); unlinked++ {
			take(unlinked)
		}
		a := ordered[next]
		if key := [2]string{a.Service, a.Group}; !followed[key] {
			followed[key] = true
			for _, r := range g.routes(a) {
				for _, i := range waiting[r.anchor] {
					take(i)
				}
				delete(waiting, r.anchor)
			}
		}
	}
	return ordered
}

// own names the anchors that a makes.
func (g *Grouper) own(a alert.Alert) []string {
	var names []string
	if a.Service != "" {
		names = append(names, serviceAnchor(a.Service))
	}
	if a.Group != "" && a.Service != telemetry.OwnService {
		names = append(names, groupAnchor(a.Group, g.graph.knows(a.Service)))
	}
	return names
}

// Place records that a joined the incident id.
func (g *Grouper) Place(a alert.Alert, id ID) {
	for _, name := range g.own(a) {
		g.stretch(name, id, a.StartsAt)
	}
}

func (g *Grouper) stretch(name string, id ID, start time.Time) {
	i := slices.IndexFunc(g.anchors[name], func(a *Anchor) bool { return a.Incident == id })
	if i < 0 {
		i = len(g.anchors[name])
		g.anchors[name] = append(g.anchors[name], &Anchor{Name: name, Incident: id, First: start, Last: start})
	}
	anchor := g.anchors[name][i]
	if start.Before(anchor.First) {
		anchor.First = start
	}
	if start.After(anchor.Last) {
		anchor.Last = start
	}
	g.moved[anchor] = true
}

// Merge gives the incident into the anchors of from.
func (g *Grouper) Merge(from, into ID) {
	for name, anchors := range g.anchors {
		for _, a := range anchors {
			if a.Incident == from {
				g.stretch(name, into, a.First)
				g.stretch(name, into, a.Last)
			}
		}
	}
}

// Moved lists the anchors that Place made or changed.
func (g *Grouper) Moved() []Anchor {
	var anchors []Anchor
	for a := range g.moved {
		anchors = append(anchors, *a)
	}
	return anchors
}
