package memory

import (
	"fmt"
	"slices"
	"strings"
)

// precedent is a match with its exact similarity under the local embedder. Only that may move a
// brief, because a remote model finds any two incidents fairly alike, on a scale of its own.
type precedent struct {
	Match
	overlap float64
}

// An episode has no weight up to minOverlap, and counts as one whole case from fullOverlap.
const minOverlap, fullOverlap = 0.7, 0.9

func (p precedent) weight() float64 {
	return min(max((p.overlap-minOverlap)/(fullOverlap-minOverlap), 0), 1)
}

// precedents are most similar first.
type precedents []precedent

func (ps precedents) where(keep func(precedent) bool) precedents {
	return slices.DeleteFunc(slices.Clone(ps), func(p precedent) bool { return !keep(p) })
}

func (ps precedents) weight() float64 {
	var sum float64
	for _, p := range ps {
		sum += p.weight()
	}
	return sum
}

// String reads like "INC-0009, INC-0007, INC-0004 and 2 more".
func (ps precedents) String() string {
	var ids []string
	for _, p := range ps[:min(len(ps), shown)] {
		ids = append(ids, p.Incident.String())
	}
	if len(ps) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(ids, ", "), len(ps)-shown)
	}
	return strings.Join(ids, ", ")
}
