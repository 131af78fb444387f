package verify

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

const (
	// trafficFloor is the share of its earlier traffic below which a service is not really being tried.
	trafficFloor = 0.2
	// latencySlack keeps jitter in a very fast service from reading as a slowdown. It is in seconds.
	latencySlack = 0.025
	// named is how many services a window's text gives figures for.
	named = 3
)

// judge colours a window. One red service makes it red, and one that should have had traffic and had
// too little makes it unknown. A service that had no traffic before the incident is not waited for.
func (v Verifier) judge(p Progress, now map[string]telemetry.Health) (light Light, text string, green []string) {
	notes := map[Light][]string{}
	for _, service := range p.Services {
		before, h := p.Baseline[service], now[service]
		switch expected := v.expected(p, service); {
		case before.Requests < v.Config.MinRequests:
		case h.Requests >= v.Config.MinRequests && v.worse(before, p.During[service], h):
			notes[Red] = append(notes[Red], fmt.Sprintf("%s: %s, against %s before", service, figures(h), figures(before)))
		case h.Requests >= v.Config.MinRequests && before.P99 > 0 && h.P99 == 0:
			notes[Unknown] = append(notes[Unknown], fmt.Sprintf("%s: its latency could be read before, and cannot now", service))
		case h.Requests >= max(v.Config.MinRequests, trafficFloor*expected):
			green = append(green, service)
			notes[Green] = append(notes[Green], fmt.Sprintf("%s: %s over %.0f requests", service, figures(h), h.Requests))
		case expected >= v.Config.MinRequests:
			notes[Unknown] = append(notes[Unknown], fmt.Sprintf("%s: only %.0f requests, too few to judge", service, h.Requests))
		}
	}
	for _, light := range []Light{Red, Unknown, Green} {
		if n := notes[light]; len(n) > named {
			return light, fmt.Sprintf("%s; and %d more", strings.Join(n[:named], "; "), len(n)-named), green
		} else if len(n) > 0 {
			return light, strings.Join(n, "; "), green
		}
	}
	return Unknown, "none of the incident's services has enough traffic, now and before the incident, to judge by", nil
}

// expected is how many requests a window held before the incident.
func (v Verifier) expected(p Progress, service string) float64 {
	return p.Baseline[service].Requests * v.Config.Window.Seconds() / p.Before.To.Sub(p.Before.From).Seconds()
}

// worse reports whether h is still off its earlier level. Where the fault was mild, the limits
// tighten to halfway between the levels before and during it, so that no change is never a recovery.
func (v Verifier) worse(before, during, h telemetry.Health) bool {
	base := before.ErrorRate()
	noise := 2 * math.Sqrt(base*(1-base)/h.Requests)
	errorLimit := base + v.Config.ErrorMargin + noise
	if ill := during.ErrorRate(); v.failing(before, during) {
		errorLimit = min(errorLimit, max((base+ill)/2, base+noise))
	}
	latencyLimit := before.P99*v.Config.LatencyFactor + latencySlack
	if slow(before, during) {
		latencyLimit = min(latencyLimit, (before.P99+during.P99)/2)
	}
	return h.ErrorRate() > errorLimit || before.P99 > 0 && h.P99 > latencyLimit
}

func (v Verifier) failing(before, during telemetry.Health) bool {
	return during.ErrorRate() > before.ErrorRate()+v.Config.ErrorMargin
}

func slow(before, during telemetry.Health) bool {
	return before.P99 > 0 && during.P99 > 1.5*before.P99+latencySlack
}

func figures(h telemetry.Health) string {
	text := fmt.Sprintf("%.1f%% errors", 100*h.ErrorRate())
	if h.P99 > 0 {
		text += ", p99 " + time.Duration(h.P99*float64(time.Second)).Round(100*time.Microsecond).String()
	}
	return text
}
