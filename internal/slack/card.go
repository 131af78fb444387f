package slack

import (
	"fmt"
	"strings"

	slackapi "github.com/slack-go/slack"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
)

const (
	// maxMessage is the size of a message's blocks as JSON. Slack has been seen to refuse about 13,200.
	maxMessage = 12_000
	// maxAction is the longest action that the card shows whole, and so the longest it offers to approve.
	maxAction = 1200
	// maxSqueeze divides every allowance far enough for any text to fit.
	maxSqueeze = 8
)

// cardMessage lays a card out, with less of each text until the whole fits.
func cardMessage(c notify.Card, key string, hasApprovers bool) message {
	for squeeze := 1; ; squeeze *= 2 {
		l := layout{Card: c, key: key, hasApprovers: hasApprovers, squeeze: squeeze}
		if m := l.message(); len(m.encoded()) <= maxMessage || squeeze == maxSqueeze {
			return m
		}
	}
}

type layout struct {
	notify.Card
	key          string
	hasApprovers bool
	squeeze      int
	blocks       []slackapi.Block
}

func (l *layout) line(text string, limit int) string { return line(text, limit/l.squeeze) }

func (l *layout) add(block func(string) slackapi.Block, text string) {
	if text != "" {
		l.blocks = append(l.blocks, block(text))
	}
}

func (l *layout) message() message {
	title := line(l.Incident.String()+labelled(": ", l.Title), 150)
	l.blocks = append(l.blocks, slackapi.NewHeaderBlock(plain(title)))
	reason, settings := splitEscalation(l.Escalation)
	l.add(section, join("\n", l.icon()+" *"+l.Status+"*", l.line(reason, 800), l.progress(), l.closure()))
	l.add(section, preformatted(settings, 1000/l.squeeze))
	if l.MergedInto == 0 {
		l.findings()
		l.runbook()
	}
	l.add(footnote, l.facts())
	return message{text: title + " · " + l.Status, blocks: l.blocks}
}

// splitEscalation parts the reason from the YAML that may follow it, which would allow a fix.
func splitEscalation(text string) (reason, settings string) {
	reason, settings, _ = strings.Cut(text, "\n\n")
	return reason, settings
}

func (l *layout) icon() string {
	switch {
	case l.Outcome == incident.Verified || l.Outcome == incident.SelfHealed:
		return ":white_check_mark:"
	case l.State == incident.AwaitingApproval:
		return ":raised_hand:"
	case l.NeedsPerson:
		return ":rotating_light:"
	case l.State.Ended():
		return ":white_circle:"
	default:
		return ":hourglass_flowing_sand:"
	}
}

func (l *layout) progress() string {
	v := l.Verification
	if v == nil || l.State != incident.Verify && l.Outcome != incident.Verified {
		return ""
	}
	return fmt.Sprintf("%d of %d healthy windows", v.Streak, v.Needed) + labelled(" · ", l.line(v.Latest, 300))
}

func (l *layout) closure() string {
	c := l.Closure
	if c == nil {
		return ""
	}
	cause := join(", ", l.line(c.Service, 100), c.Cause.Label())
	return join(" · ", "Closed by "+l.line(c.By.String(), 150), labelled("true cause: ", cause), l.line(c.Note, 300))
}

func (l *layout) findings() {
	if !l.restatesCause(l.Summary) {
		l.add(section, l.line(l.Summary, 800))
	}
	l.add(section, join("\n", l.suspect(causeHeading(l.Verdict), l.Cause), l.suspect("Runner-up", l.RunnerUp)))
	heading := "*Evidence*\n"
	for _, e := range l.Evidence {
		text := l.line(e.Text, 350)
		if e.Against {
			text = "_Against:_ " + text
		}
		// A section each, because one link can take most of one.
		l.add(section, heading+join(" ", "•", text, link(e.Link, "View", maxURL/l.squeeze)))
		heading = ""
	}
	var question string
	if q := l.OpenQuestion; q != nil {
		question = join(" ", l.line(q.Question, 300), labelled("_Check:_ ", l.line(q.Check, 300)))
	}
	l.add(section, join("\n",
		labelled("*Seen before:* ", l.line(l.Memory, 300)),
		labelled("*Open question:* ", question),
		labelled("*Blind spots:* ", l.line(strings.Join(l.BlindSpots, "; "), 300))))
}

// restatesCause reports whether text is the leading hypothesis's statement, perhaps under a label.
func (l *layout) restatesCause(text string) bool {
	_, unlabelled, _ := strings.Cut(text, ": ")
	return l.Cause != nil && (text == l.Cause.Statement || unlabelled == l.Cause.Statement && unlabelled != "")
}

func causeHeading(v brief.Verdict) string {
	switch v {
	case brief.Likely:
		return "Likely cause"
	case brief.Ambiguous:
		return "Possible cause (ambiguous)"
	case brief.NotAnOutage:
		return "Not an outage"
	default:
		return "Best guess (inconclusive)"
	}
}

func (l *layout) suspect(heading string, s *notify.Suspect) string {
	if s == nil {
		return ""
	}
	return fmt.Sprintf("*%s, %s:* %s", heading, percent(s.Confidence), join(", ", l.line(s.Service, 100), s.Cause.Label())) +
		labelled("\n", l.line(s.Statement, 400))
}

func (l *layout) runbook() {
	p := l.Proposal
	if p == nil {
		return
	}
	l.blocks = append(l.blocks, slackapi.NewDividerBlock())
	l.add(section, "*Runbook:* "+l.line(string(p.Runbook), 100)+" on "+l.line(p.Service, 100)+labelled(" in ", l.line(p.Environment.String(), 150)))
	// Plain text, so that no * or _ in the action is taken for markup and hidden from the approver.
	l.add(func(text string) slackapi.Block { return slackapi.NewSectionBlock(plain(text), nil, nil) }, line(p.Action, maxAction))
	if !l.restatesCause(p.Reason) {
		l.add(footnote, l.line(p.Reason, 400))
	}

	elsewhere := fmt.Sprintf(" Decide in the console, or with `agent99 incident approve %s`.", l.Incident)
	switch d := l.Decision; {
	case d != nil && d.ProposalHash == p.Hash:
		verb := "Rejected"
		if d.Approved {
			verb = "Approved"
		}
		l.add(section, "*"+verb+"* by "+l.line(d.By.String(), 150)+", "+localTime(d.At)+labelled(": ", l.line(d.Reason, 300)))
	case l.State != incident.AwaitingApproval:
		l.add(section, "*Not run.* This proposal is no longer open.")
	case !l.hasApprovers:
		l.add(section, "Nobody can decide from Slack, because `slack.approvers` is empty."+elsewhere)
	case len(escape(p.Action)) > maxAction:
		l.add(section, "This action is too long to show whole, so it cannot be approved from Slack."+elsewhere)
	default:
		l.buttons()
	}
}

func (l *layout) buttons() {
	p := l.Proposal
	value := choice{incident: l.Incident, hash: p.Hash, key: l.key}.String()
	// The dialog guards against a slip of the thumb, and against a card that changed under it.
	confirm := slackapi.NewConfirmationBlockObject(
		plain("Run this now?"), plain(line(string(p.Runbook)+": "+p.Action, 300)), plain("Run it"), plain("Cancel"))
	l.blocks = append(l.blocks, slackapi.NewActionBlock("",
		slackapi.NewButtonBlockElement(approveAction, value, plain("Approve")).WithStyle(slackapi.StylePrimary).WithConfirm(confirm),
		slackapi.NewButtonBlockElement(rejectAction, value, plain("Reject")).WithStyle(slackapi.StyleDanger)))
	l.add(footnote, "Expires "+localTime(p.ExpiresAt)+". Mention me in the thread to ask a question first.")
}

func (l *layout) facts() string {
	var recurrence string
	if l.RecurrenceOf != 0 {
		recurrence = "recurrence of " + l.RecurrenceOf.String()
	}
	return join(" · ",
		l.line(string(l.Severity), 80), l.line(l.Environment.String(), 150), l.line(strings.Join(l.Services, ", "), 300),
		alertCount(l.AlertCount), "opened "+localTime(l.OpenedAt), recurrence, consoleLink(l.Card))
}

func consoleLink(c notify.Card) string { return link(c.Link, "Open in the console", 500) }

// alertCount rounds large counts down, so that a storm of alerts is not a storm of edits.
func alertCount(n int) string {
	unit := 1
	for n/unit >= 10 {
		unit *= 10
	}
	switch {
	case n == 1:
		return "1 alert"
	case unit == 1:
		return fmt.Sprintf("%d alerts", n)
	default:
		return fmt.Sprintf("%d+ alerts", n/unit*unit)
	}
}
