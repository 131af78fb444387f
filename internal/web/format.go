package web

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/health"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/verify"
)

// label is a word or two, and the tone that the style sheet shows it in: good, warn, bad, accent or none.
type label struct{ Text, Tone string }

var (
	stateLabels = map[incident.State]label{
		incident.AwaitingApproval: {"Needs approval", "warn"}, incident.Remediate: {"Fixing", "accent"}, incident.Verify: {"Verifying", "accent"},
		incident.Done: {"Done", "good"}, incident.Escalated: {"Escalated", "bad"}, incident.Recovered: {"Recovered", "good"},
	}
	verdictLabels = map[brief.Verdict]label{
		brief.Likely: {"Likely cause", "accent"}, brief.Ambiguous: {"Two causes fit", "warn"},
		brief.Inconclusive: {"Inconclusive", "warn"}, brief.NotAnOutage: {"Not an outage", "good"},
	}
	severityTones   = map[alert.Severity]string{alert.Critical: "bad", alert.Warning: "warn"}
	lightLabels     = map[verify.Light]label{verify.Green: {"Healthy", "good"}, verify.Red: {"Unhealthy", "bad"}, verify.Unknown: {"Unknown", "warn"}}
	conditionLabels = map[health.Condition]label{health.OK: {"OK", "good"}, health.Failing: {"Failing", "bad"}, health.Off: {"Off", ""}}
	eventTones      = map[incident.EventKind]string{
		incident.Opened: "bad", incident.HandedOver: "bad", incident.Proposed: "warn", incident.Withdrawn: "warn", incident.Declined: "warn",
		incident.Briefed: "accent", incident.Revised: "accent", incident.Approved: "accent", incident.RunFinished: "good", incident.Ended: "good",
	}
)

func stateLabel(s incident.State) label {
	return cmp.Or(stateLabels[s], label{"Investigating", "accent"})
}

// statusOf keeps red for what still needs someone, and green for what is known to have recovered.
func statusOf(s incident.Summary) label {
	switch {
	case s.Outcome == incident.Verified:
		return label{"Fixed", "good"}
	case s.Outcome == incident.Merged:
		return label{"Merged", ""}
	case s.State != incident.Recovered && !s.ClosedAt.IsZero():
		return label{"Closed", ""}
	}
	return stateLabel(s.State)
}

func pathOf(id incident.ID) string { return "/incidents/" + id.String() }

// key turns outside text into a name fit for an element's id.
func key(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

func hypothesisKey(h brief.Hypothesis) string { return key(h.Service + " " + string(h.Cause)) }

func firing(a incident.Member) bool { return a.Status == alert.Firing }

// onWeb reports whether a link from outside may be followed.
func onWeb(link string) bool {
	u, err := url.Parse(link)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func head[T any](items []T, n int) []T { return items[:min(len(items), n)] }
func tail[T any](items []T, n int) []T { return items[max(len(items)-n, 0):] }

func capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

func sentence(text string) string { return strings.TrimSuffix(capital(text), ".") + "." }

// words turns a name such as run_started into "Run started".
func words[S ~string](name S) string { return capital(strings.ReplaceAll(string(name), "_", " ")) }

func shorten(text string, runes int) string {
	if all := []rune(text); len(all) > runes {
		return string(all[:runes-1]) + "…"
	}
	return text
}

// number groups thousands.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

// share has no figure when there is nothing to take a share of.
func share(part, whole int) string {
	if whole == 0 {
		return "–"
	}
	return fmt.Sprintf("%d%%", 100*part/whole)
}

// clockTime is in UTC, like the times within evidence and events.
func clockTime(t time.Time) string { return t.UTC().Format(time.TimeOnly) }

func dateTime(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

// lapse gives a duration to the precision that people speak of it.
func lapse(d time.Duration) string {
	s := int(max(d, 0).Seconds())
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return strings.TrimSuffix(fmt.Sprintf("%dm %ds", s/60, s%60), " 0s")
	case s < 48*3600:
		return strings.TrimSuffix(fmt.Sprintf("%dh %dm", s/3600, s/60%60), " 0m")
	}
	return fmt.Sprintf("%dd", s/86400)
}

func ago(t, now time.Time) string {
	if now.Sub(t) < time.Minute {
		return "just now"
	}
	largest, _, _ := strings.Cut(lapse(now.Sub(t)), " ")
	return largest + " ago"
}

// points is a shift in percentage points, worked out from the figures shown so that they add up.
func points(s brief.Shift) label {
	shown := func(c float64) float64 { return min(math.Round(c*100), 99) }
	if delta := shown(s.New) - shown(s.Old); delta < 0 {
		return label{fmt.Sprintf("−%.0f", -delta), "bad"}
	} else if delta > 0 {
		return label{fmt.Sprintf("+%.0f", delta), "good"}
	}
	return label{"±0", ""}
}

// asked is a question as its asker would have put it.
func asked(q incident.Question) string {
	switch q.Kind {
	case incident.ShowEvidence:
		return fmt.Sprintf("Show the evidence on hypothesis %d", q.Number)
	case incident.RunCheck:
		return fmt.Sprintf("Run check %d", q.Number)
	case incident.RuleOut:
		return strings.TrimSuffix(fmt.Sprintf("Rule out hypothesis %d: %s", q.Number, q.Text), ": ")
	}
	return q.Text
}
