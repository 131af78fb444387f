package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agent99/agent99/internal/telemetry"
)

const (
	// maxNodes and maxColumn keep the graph readable when hundreds of services are affected.
	maxNodes, maxColumn            = 18, 7
	nodeHeight, rowStep, columnGap = 30, 44, 44
	// A column is as wide as its longest name, within these bounds.
	minLetters, maxLetters = 10, 28
	// margin leaves room for lines that pass around a service.
	margin = 10
)

// graph is the dependency graph laid out for SVG, with callers to the left of what they call.
type graph struct {
	Width, Height int
	Nodes         []*node
	Links         []link
	// Hidden counts the affected services that are not drawn.
	Hidden  int
	columns [][]*node
}

type node struct {
	Name string
	// Role is "suspect", "affected" or "other".
	Role        string
	X, Y, Width int
	// height is the length of the longest chain of calls from here.
	height int
}

type link struct {
	Path, Text string
	// Hot is set when both ends are affected.
	Hot bool
}

// graph returns nil when no dependency is known.
func (v *incidentView) graph() *graph {
	var suspects []string
	for _, h := range v.contenders() {
		suspects = append(suspects, h.Service)
	}
	return layOut(v.Brief.Graph, suspects, v.affected())
}

func layOut(edges []telemetry.Edge, suspects, affected []string) *graph {
	roles := map[string]string{}
	for _, s := range affected {
		roles[s] = "affected"
	}
	for _, s := range suspects {
		roles[s] = "suspect"
	}
	names := nearest(edges, suspects, roles)
	if len(names) < 2 {
		return nil
	}
	nodes := map[string]*node{}
	for _, name := range names {
		nodes[name] = &node{Name: name, Role: cmp.Or(roles[name], "other")}
	}
	edges = slices.DeleteFunc(slices.Clone(edges), func(e telemetry.Edge) bool {
		return nodes[e.Caller] == nil || nodes[e.Callee] == nil || e.Caller == e.Callee
	})
	g := &graph{columns: columns(names, nodes, edges)}
	g.place(nodes, edges)
	for _, e := range edges {
		if from, to := nodes[e.Caller], nodes[e.Callee]; slices.Contains(g.Nodes, from) && slices.Contains(g.Nodes, to) {
			g.Links = append(g.Links, g.connect(from, to))
		}
	}
	for _, s := range affected {
		if !slices.Contains(g.Nodes, nodes[s]) {
			g.Hidden++
		}
	}
	return g
}

// nearest picks the services to draw, outwards from the suspects, and affected ones before the others.
func nearest(edges []telemetry.Edge, suspects []string, roles map[string]string) []string {
	names := slices.Compact(slices.DeleteFunc(slices.Clone(suspects), func(s string) bool { return s == "" }))
	for len(names) < maxNodes {
		best, bestScore := "", 0
		for _, e := range edges {
			for _, ends := range [][2]string{{e.Caller, e.Callee}, {e.Callee, e.Caller}} {
				score := 1
				if slices.Contains(names, ends[1]) {
					score++
				}
				if roles[ends[0]] != "" {
					score += 2
				}
				if score > bestScore && !slices.Contains(names, ends[0]) {
					best, bestScore = ends[0], score
				}
			}
		}
		if bestScore == 0 {
			break
		}
		names = append(names, best)
	}
	return names
}

// columns puts each service just left of all that it calls. An edge that closes a cycle is passed over.
func columns(names []string, nodes map[string]*node, edges []telemetry.Edge) [][]*node {
	seen, settled := map[string]bool{}, map[string]bool{}
	var settle func(name string)
	settle = func(name string) {
		if seen[name] {
			return
		}
		seen[name] = true
		for _, e := range edges {
			if e.Caller != name {
				continue
			}
			if settle(e.Callee); settled[e.Callee] {
				nodes[name].height = max(nodes[name].height, nodes[e.Callee].height+1)
			}
		}
		settled[name] = true
	}
	var all [][]*node
	for _, name := range names {
		settle(name)
		n := nodes[name]
		for len(all) <= n.height {
			all = append(all, nil)
		}
		all[n.height] = head(append(all[n.height], n), maxColumn)
	}
	slices.Reverse(all)
	return all
}

// place centres each column, and orders it by where its callers are, so that few lines cross.
func (g *graph) place(nodes map[string]*node, edges []telemetry.Edge) {
	rows := len(slices.MaxFunc(g.columns, func(a, b []*node) int { return len(a) - len(b) }))
	g.Height = (rows-1)*rowStep + nodeHeight + 2*margin
	pull := func(n *node) int {
		sum, callers := 0, 0
		for _, e := range edges {
			if from := nodes[e.Caller]; e.Callee == n.Name && from.height > n.height {
				sum, callers = sum+from.Y, callers+1
			}
		}
		return sum / max(callers, 1)
	}
	x := 2
	for _, column := range g.columns {
		letters := minLetters
		for _, n := range column {
			letters = max(letters, min(utf8.RuneCountInString(n.Name), maxLetters))
		}
		width := 7*letters + 22
		slices.SortFunc(column, func(a, b *node) int { return cmp.Or(pull(a)-pull(b), cmp.Compare(a.Name, b.Name)) })
		for row, n := range column {
			n.X, n.Y, n.Width = x, margin+row*rowStep+(rows-len(column))*rowStep/2, width
		}
		g.Nodes, g.Width = append(g.Nodes, column...), x+width+2
		x += width + columnGap
	}
}

// connect draws a call. A line that skips columns crosses each between its services, never behind one.
func (g *graph) connect(from, to *node) link {
	x, y, endX, endY := from.X+from.Width, from.Y+nodeHeight/2, to.X-1, to.Y+nodeHeight/2
	if to.X < from.X {
		x, endX = from.X, to.X+to.Width+1
	}
	var path strings.Builder
	fmt.Fprintf(&path, "M%d %d", x, y)
	curveTo := func(toX, toY int) {
		fmt.Fprintf(&path, "C%d %d %[1]d %[3]d %[4]d %[3]d", (x+toX)/2, y, toY, toX)
	}
	for _, column := range g.columns {
		if n := column[0]; n.X > from.X && n.X < to.X {
			lane := clearOf(column, (y+endY)/2)
			curveTo(n.X, lane)
			x, y = n.X+n.Width, lane
			fmt.Fprintf(&path, "H%d", x)
		}
	}
	curveTo(endX, endY)
	return link{Path: path.String(), Text: from.Name + " calls " + to.Name, Hot: from.Role != "other" && to.Role != "other"}
}

// clearOf moves y off any service of a column, into the nearer gap.
func clearOf(column []*node, y int) int {
	for _, n := range column {
		if offset := y - n.Y - nodeHeight/2; offset > -rowStep/2 && offset < rowStep/2 {
			return n.Y + nodeHeight/2 + cmp.Or(cmp.Compare(offset, 0), -1)*rowStep/2
		}
	}
	return y
}
