package memory

import (
	"context"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
)

const (
	// A brief shows the most similar few. More are weighed, so that three incidents nobody
	// looked at do not hide the one whose cause was found.
	shown, weighed = 3, 12
	minSimilarity  = 0.5
)

// Advice is a brief as memory leaves it, and what memory says of fixes for its top hypothesis.
type Advice struct {
	Brief         brief.Brief
	Prefer, Avoid []runbook.Fix
}

// Consult adds what similar incidents teach to a brief that memory has not yet touched. It leaves b as it was.
func (m *Memory) Consult(ctx context.Context, id incident.ID, b brief.Brief, alerts []alert.Alert, now time.Time) (Advice, error) {
	b = brief.Enforce(b)
	symptoms := symptomsOf(&b, alerts)
	if !m.enabled || symptoms.empty() {
		return Advice{Brief: b}, nil
	}
	past, err := m.recall(ctx, symptoms.text(), symptoms.features(), minSimilarity, weighed+1)
	if err != nil {
		return Advice{}, err
	}
	past = slices.DeleteFunc(past, func(p precedent) bool { return p.Incident == id })
	past = past[:min(len(past), weighed)]

	b.Memory = []brief.Recollection{}
	for _, p := range past[:min(len(past), shown)] {
		b.Memory = append(b.Memory, brief.Recollection{Incident: p.Incident.String(), Similarity: p.Similarity, Text: p.String()})
	}
	alike := past.where(func(p precedent) bool { return p.weight() > 0 })
	confirmed := alike.where(func(p precedent) bool { return p.ConfirmedBy != "" && p.Service != "" })
	b = reweigh(nameShortage(b, confirmed), confirmed)
	return adviseFixes(nameCause(b, confirmed), alike, now), nil
}

func withNote(b brief.Brief, note string) brief.Brief {
	b.Notes = append(slices.Clip(b.Notes), note)
	return b
}
