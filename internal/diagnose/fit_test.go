//go:build bench

package diagnose

import (
	"fmt"
	"math"
	"slices"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/telemetry"
)

// Example is one diagnosis reduced to its suspects' features, the last of which is "none of them".
type Example struct {
	rows []features
	// right is the position of the label, which is the last when no suspect has it.
	right int
}

// Weights are those of the features.
type Weights = features

// Fitted returns the weights in use.
func Fitted() Weights { return fitted }

// prior holds the weights that were set by judgement before any fitting.
var prior = features{1, 2.5, 3.5, 2.5, 2.5, 1, 2, 3.5, 3, 5}

// Fit maximises the likelihood of the labels, pulled towards the prior.
func Fit(examples []Example) Weights {
	const rounds, rate, pull = 400, 2.0, 2
	w, velocity := prior, features{}
	for range rounds {
		var gradient features
		for _, e := range examples {
			for i, p := range e.probabilities(w) {
				for j, v := range e.rows[i] {
					gradient[j] += p * v
				}
			}
			for j, v := range e.rows[e.right] {
				gradient[j] -= v
			}
		}
		for j := range w {
			if j != fDown && j != fChange {
				velocity[j] = 0.8*velocity[j] - rate*(gradient[j]+pull*(w[j]-prior[j]))/float64(len(examples))
				w[j] = max(w[j]+velocity[j], 0)
			}
		}
	}
	return w
}

func (e Example) probabilities(w features) []float64 {
	p, total := make([]float64, len(e.rows)), 0.0
	for i, row := range e.rows {
		p[i] = math.Exp(row.dot(w))
		total += p[i]
	}
	for i := range p {
		p[i] /= total
	}
	return p
}

// Score returns the rank of the label, or zero; the probability of the lead; and the log loss.
func (e Example) Score(w Weights) (rank int, lead, loss float64) {
	p := e.probabilities(w)
	suspects := p[:len(p)-1]
	if len(suspects) > 0 {
		lead = slices.Max(suspects)
	}
	for _, v := range suspects {
		if e.right < len(suspects) && v >= p[e.right] {
			rank++
		}
	}
	return rank, lead, -math.Log(p[e.right])
}

func (in *incident) example(label string) Example {
	e := Example{right: len(in.suspects)}
	for i, s := range in.suspects {
		if e.rows = append(e.rows, s.features); s.name == label {
			e.right = i
		}
	}
	e.rows = append(e.rows, features{fNone: 1})
	return e
}

func (in *incident) dump(label string, w features) string {
	in.rank(w)
	out := fmt.Sprintf("   onset %+d none %.2f\n", (in.onset-in.alerted)/1000, in.unexplained)
	for i, s := range in.suspects {
		if i < 2 || s.name == label {
			out += fmt.Sprintf("   %d %s %.2f %.1f", i+1, s.name, s.probability, s.features[:fChange])
			for _, f := range s.findings[:min(len(s.findings), int(3))] {
				out += fmt.Sprintf("\n        %.2f %s %.30s [%.12s] %.3g>%.3g c%.1f @%d", f.weight, symptoms[f.kind], f.name, f.observer.name, f.before, f.after, f.certainty, (f.onset-in.alerted)/1000)
			}
			out += "\n"
		}
	}
	return out
}

// NewExample examines a case.
func NewExample(data *telemetry.Data, alerts []alert.Alert, label string) Example {
	return examine(Config{}, data, alerts).example(label)
}

func Dump(data *telemetry.Data, alerts []alert.Alert, label string, w Weights) string {
	return examine(Config{}, data, alerts).dump(label, w)
}
