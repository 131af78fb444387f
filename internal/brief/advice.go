package brief

import (
	"fmt"
	"math"
	"strings"

	"github.com/agent99/agent99/internal/telemetry"
)

// advice is what an SRE would do about one kind of cause. In each text, $ stands for the service.
type advice struct {
	question, check string
	signal          telemetry.Signal
	wouldChange     string
	next            Action
}

var adviceByCause = map[Cause]advice{
	BadDeploy: {
		"Do only the new version's requests fail in $?", "read $'s logs since the deploy, and compare its versions", telemetry.Logs,
		"The same symptoms on the previous version of $, or before the deploy.", Action{Remediate, "Roll $ back to its previous version."},
	},
	ConfigChange: {
		"Which setting of $ is wrong?", "read $'s logs for the setting it rejects, and compare its config with the last good one", telemetry.Logs,
		"The same symptoms on an instance of $ that has the earlier config.", Action{Remediate, "Revert the config of $."},
	},
	Crash: {
		"Is $ down, or only cut off from its callers?", "read $'s last log lines, and the state of its containers", telemetry.Logs,
		"$ answering a direct request, which would point to the network in between.", Action{Remediate, "Restart $."},
	},
	CPU: {
		"What is using the CPU of $?", "compare $'s CPU and throttling with its request rate", telemetry.Metrics,
		"$ staying slow after its CPU falls, or traffic that rose as much as the CPU.", Action{Remediate, "Restart $ to stop the runaway work, or give it more CPU."},
	},
	Memory: {
		"Is $ leaking, or is its limit too low?", "compare $'s memory with its limit and its restarts", telemetry.Metrics,
		"Memory of $ that stays well under its limit while the symptoms last.", Action{Remediate, "Restart $ to free its memory, then find the leak."},
	},
	ExhaustedPool: {
		"What holds the connections of $?", "compare $'s connections in use and waiting with the size of its pool", telemetry.Metrics,
		"Free connections in $ while its requests still wait.", Action{Remediate, "Restart $ to release its connections, or enlarge the pool."},
	},
	SlowDependency: {
		"Is the time lost inside $, or on the way to it?", "compare $'s own spans with its callers' spans for the same requests", telemetry.Traces,
		"Traces in which the time goes to something that $ calls.", Action{Remediate, "Restart $ or move it to another node; if it stays slow, check the network to it."},
	},
	Load: {
		"Is the extra traffic to $ real?", "break $'s requests down by operation and caller", telemetry.Traces,
		"$ staying slow after its traffic falls back.", Action{Remediate, "Scale $ out, or shed load."},
	},
	ThirdParty: {
		"Does the provider of $ report an outage?", "read the failing calls to $, and its status page", telemetry.Traces,
		"Calls to $ that succeed from another network.", Action{Escalate, "Contact the provider of $, and use a fallback if there is one. A restart will not help."},
	},
	NoisyNeighbour: {
		"Does $ starve the services on its host?", "compare $'s CPU with that of its host", telemetry.Metrics,
		"The same slowness on hosts that $ does not run on.", Action{Remediate, "Restart or limit $, or move it off the shared host."},
	},
	Certificate: {
		"Which certificate of $ is refused?", "read the TLS errors around $, and the expiry date of its certificate", telemetry.Logs,
		"A TLS handshake with $ that succeeds.", Action{Escalate, "Have the certificate of $ renewed. A restart will not help."},
	},
	Disk: {
		"Is the disk of $ full or saturated?", "read $'s disk usage and I/O", telemetry.Metrics,
		"$ staying slow after its disk activity falls.", Action{Escalate, "Free or enlarge the disk of $, or stop what is writing to it."},
	},
	Errors: {
		"Why does $ fail?", "read $'s error logs since the onset", telemetry.Logs,
		"Failing traces whose first error is in something that $ calls.", Action{Escalate, "Bring in the owners of $ with the failing requests."},
	},
	BadThreshold: {
		"Did any user of $ notice?", "compare $'s errors and latency with the alert's threshold over a longer time", telemetry.Metrics,
		"Errors or latency of $ that leave their usual range and stay there.", Action{Escalate, "Have the alert on $ given a higher threshold or a longer wait."},
	},
	Unknown: {
		"What changed in $?", "read $'s logs since the onset", telemetry.Logs,
		"Another service whose symptoms began earlier than those of $.", Action{Escalate, "Bring in the owners of $."},
	},
}

func about(text, service string) string {
	if service == "" {
		service = "the service"
	}
	return strings.ReplaceAll(text, "$", service)
}

// WouldChange says what observation would overturn a hypothesis of this kind.
func WouldChange(service string, cause Cause) string {
	return about(adviceByCause[cause].wouldChange, service)
}

// Percent is a confidence as a person reads it. It never rounds to certainty either way.
func Percent(confidence float64) string {
	if confidence < 0.005 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", min(math.Round(confidence*100), 99))
}

func (h Hypothesis) short() string {
	return fmt.Sprintf("%s (%s, %s)", h.Service, h.Cause.Label(), Percent(h.Confidence))
}

func summaryOf(b Brief) string {
	top, ok := b.Top()
	switch {
	case !ok && len(b.BlindSpots) > 0:
		return "Inconclusive: nothing stands out in what could be read. " + b.BlindSpots[0]
	case !ok:
		return "Inconclusive: nothing stands out in the telemetry."
	case top.Confidence < NegligibleBelow:
		return "Inconclusive: the evidence points to none of the remaining suspects."
	case b.Verdict == Likely:
		return fmt.Sprintf("Likely cause (%s): %s", Percent(top.Confidence), top.Statement)
	case b.Verdict == NotAnOutage:
		return fmt.Sprintf("Not an outage (%s): %s", Percent(top.Confidence), top.Statement)
	case b.Verdict == Ambiguous:
		return fmt.Sprintf("Two causes fit the evidence: %s and %s. To tell them apart, %s.",
			top.short(), b.Hypotheses[1].short(), tieBreaker(b).Check)
	default:
		return fmt.Sprintf("Inconclusive: no cause is well supported. The best lead is %s.", top.short())
	}
}

func question(b Brief, h Hypothesis) OpenQuestion {
	a := adviceByCause[h.Cause]
	q := OpenQuestion{Question: about(a.question, h.Service), Check: about(a.check, h.Service)}
	if h.Service != "" {
		q.Run = &telemetry.Check{Signal: a.signal, Service: h.Service, Range: b.span()}
	}
	return q
}

// span is the time that the evidence covers.
func (b *Brief) span() telemetry.Range {
	var r telemetry.Range
	for _, e := range b.Evidence {
		if !e.From.IsZero() && (r.From.IsZero() || e.From.Before(r.From)) {
			r.From = e.From
		}
		if e.To.After(r.To) {
			r.To = e.To
		}
	}
	return r
}

func questionsFor(b Brief) []OpenQuestion {
	if len(b.Hypotheses) == 0 {
		return []OpenQuestion{{
			Question: "What made the alert fire?",
			Check:    "open the alert's own query, and see whether the source holds the service's metrics, spans and logs",
		}}
	}
	var questions []OpenQuestion
	for i, h := range b.Hypotheses[:min(len(b.Hypotheses), 3)] {
		if i == 0 || h.Confidence >= 0.1 {
			questions = append(questions, question(b, h))
		}
	}
	if b.Verdict == Ambiguous {
		questions[0] = tieBreaker(b)
	}
	return questions
}

// tieBreaker is the one check that would separate the first two hypotheses.
func tieBreaker(b Brief) OpenQuestion {
	first, second := b.Hypotheses[0], b.Hypotheses[1]
	q := question(b, first)
	q.Question = fmt.Sprintf("Is it %s (%s) or %s (%s)?", first.Service, first.Cause.Label(), second.Service, second.Cause.Label())
	if first.Cause == BadDeploy && second.Cause == BadDeploy {
		q.Check = fmt.Sprintf("read the failing requests in %s's logs against what its deploy and %s's changed", first.Service, second.Service)
	}
	return q
}

func lookAction(b Brief) Action {
	top, ok := b.Top()
	switch {
	case !ok:
		return Action{Observe, "Open the alert's own query, and see whether users are affected."}
	case b.Verdict == NotAnOutage:
		return Action{Observe, about("Leave $ as it is, and watch that it stays in its usual range.", top.Service)}
	case b.Verdict == Ambiguous:
		return Action{Verify, "Break the tie: " + tieBreaker(b).Check + "."}
	default:
		return Action{Verify, "Confirm the lead: " + question(b, top).Check + "."}
	}
}

func actionsFor(b Brief) []Action {
	top, _ := b.Top()
	next := adviceByCause[top.Cause].next
	next.Text = about(next.Text, top.Service)
	switch {
	case b.Verdict == Likely && top.Confidence > ActAbove:
		return []Action{next, {Verify, "Then watch errors and latency return to what they were before the onset."}}
	case b.Verdict == Likely || b.Verdict == NotAnOutage:
		return []Action{lookAction(b), next}
	default:
		return []Action{lookAction(b), {Escalate, "If that does not settle it, bring in the owners of the affected services."}}
	}
}
