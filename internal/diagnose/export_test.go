//go:build real

package diagnose

import (
	"math"
	"slices"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/telemetry"
)

// Weights are those of the features.
type Weights = features

// Fitted returns the weights in use.
func Fitted() Weights { return fitted }

// Example is one diagnosis reduced to its suspects' features.
type Example struct {
	suspects []features
	// label is the position of the labelled service, or -1 when it is no suspect.
	label  int
	weight float64
}

// NewExample examines a case, which counts by weight in fitting.
func NewExample(data *telemetry.Data, alerts []alert.Alert, label string, weight float64) Example {
	in := examine(Config{}, data, alerts, aftermath)
	return Example{in.suspectFeatures(), slices.IndexFunc(in.suspects, func(s *service) bool { return s.name == label }), weight}
}

// Rank returns the place of the label, or zero, and the confidence of the lead.
func (e Example) Rank(w Weights) (rank int, confidence float64) {
	shares, _ := weigh(e.suspects, w)
	for _, share := range shares {
		confidence = max(confidence, fullTrust*share)
		if e.label >= 0 && share >= shares[e.label] {
			rank++
		}
	}
	return rank, confidence
}

// prior is what the weights are pulled towards. The fitted features share one, their mean, so that a
// feature that only one set of cases shows cannot stray far from the others.
func prior(w features) features {
	p, mean := features{fDown: fitted[fDown], fChange: fitted[fChange], fNone: 5}, 0.0
	for _, v := range w[:fDown] {
		mean += v / fDown
	}
	for j := range fDown {
		p[j] = mean
	}
	return p
}

// Fit maximises the likelihood of the labels by gradient descent, with a pull towards the prior.
func Fit(examples []Example) Weights {
	const rounds, rate, momentum, pull = 150, 3, 0.85, 10
	w, velocity := prior(features{}), features{}
	for range rounds {
		gradient, towards := features{}, prior(w)
		for _, e := range examples {
			e.addGradient(&gradient, w)
		}
		for j := range w {
			if j != fDown && j != fChange {
				velocity[j] = momentum*velocity[j] - rate*(gradient[j]+pull*(w[j]-towards[j]))/float64(len(examples))
				w[j] = max(w[j]+velocity[j], 0)
			}
		}
	}
	return w
}

func (e Example) addGradient(gradient *features, w features) {
	rows := append([]features{{fNone: 1}}, e.suspects...)
	total := 0.0
	for _, row := range rows {
		total += math.Exp(row.dot(w))
	}
	for i, row := range rows {
		miss := math.Exp(row.dot(w)) / total
		if i == e.label+1 {
			miss--
		}
		for j, v := range row {
			gradient[j] += e.weight * miss * v
		}
	}
}
