package incident

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/alert"
)

// Anchor records when an incident's alerts on one service, or from one of the sender's groups, started.
// New alerts are matched against anchors, so that grouping never reads all of an incident's alerts.
type Anchor struct {
	Name        string
	Incident    ID
	First, Last time.Time
}

func serviceAnchor(service string) string { return "service:" + service }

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

// Grouper decides which incidents the new alerts of one environment belong to.
type Grouper struct {
	graph   Graph
	window  time.Duration
	ties    map[string][]tie
	anchors map[string][]*Anchor
	moved   map[*Anchor]bool
}

// NewGrouper returns a Grouper for alerts that start at most window apart.
func NewGrouper(graph Graph, window time.Duration) *Grouper {
	return &Grouper{graph: graph, window: window, ties: map[string][]tie{}, anchors: map[string][]*Anchor{}, moved: map[*Anchor]bool{}}
}

// Wants lists the names of the anchors that alerts could match, for Load.
func (g *Grouper) Wants(alerts []alert.Alert) []string {
	names := map[string]bool{}
	for _, a := range alerts {
		if a.Group != "" {
			names[groupAnchor(a.Group, true)], names[groupAnchor(a.Group, false)] = true, true
		}
		if _, seen := g.ties[a.Service]; seen || a.Service == "" {
			continue
		}
		g.ties[a.Service] = g.graph.ties(a.Service)
		names[serviceAnchor(a.Service)] = true
		for _, t := range g.ties[a.Service] {
			names[serviceAnchor(t.service)] = true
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

// Links lists the incidents that a could join, best reason first and each once. Wants must have seen a.
func (g *Grouper) Links(a alert.Alert) []Link {
	var links []Link
	look := func(name string, explains bool, reason func() string) {
		for _, anchor := range g.anchors[name] {
			near := !a.StartsAt.Before(anchor.First.Add(-g.window)) && !a.StartsAt.After(anchor.Last.Add(g.window))
			if near && !slices.ContainsFunc(links, func(l Link) bool { return l.Incident == anchor.Incident }) {
				links = append(links, Link{Incident: anchor.Incident, Reason: reason(), Explains: explains})
			}
		}
	}
	if a.Service != "" {
		look(serviceAnchor(a.Service), false, func() string { return a.Service + " is already alerting" })
	}
	if a.Service == OwnService {
		return links // Trouble in the agent is never part of the trouble it watches.
	}
	for _, t := range g.ties[a.Service] {
		look(serviceAnchor(t.service), t.kind == dependant, func() string { return t.reason(a.Service) })
	}
	if a.Group != "" {
		byGroup := func() string { return "the sender put it in the same group" }
		look(groupAnchor(a.Group, false), false, byGroup)
		if !g.graph.knows(a.Service) {
			look(groupAnchor(a.Group, true), false, byGroup)
		}
	}
	return links
}

func (t tie) reason(service string) string {
	switch t.kind {
	case dependency:
		return fmt.Sprintf("%s depends on %s", service, t.service)
	case dependant:
		return fmt.Sprintf("%s depends on %s", t.service, service)
	default:
		return fmt.Sprintf("%s and %s both depend on %s", service, t.service, t.shared)
	}
}

// Place records that a joined the incident id.
func (g *Grouper) Place(a alert.Alert, id ID) {
	if a.Service != "" {
		g.stretch(serviceAnchor(a.Service), id, a.StartsAt)
	}
	if a.Group != "" && a.Service != OwnService {
		g.stretch(groupAnchor(a.Group, g.graph.knows(a.Service)), id, a.StartsAt)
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

// Moved lists the anchors that Place made or changed.
func (g *Grouper) Moved() []Anchor {
	var anchors []Anchor
	for a := range g.moved {
		anchors = append(anchors, *a)
	}
	return anchors
}
