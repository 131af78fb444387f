package slack

import (
	"fmt"
	"slices"
	"strings"

	slackapi "github.com/slack-go/slack"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
)

const (
	sectionsPerPart    = 2
	maxPostmortemParts = 6
	maxShifts          = 5
)

// reply is a message that an incident's thread should hold. Each slot is posted once.
type reply struct {
	message
	slot string
	// revisable is set for a reply that is edited when its text changes.
	revisable bool
}

// replies lists what the thread needs now. An edit of the card notifies nobody, so each call for a
// person is a reply of its own.
func (s *announcing) replies() []reply {
	c := s.card
	if c.MergedInto != 0 {
		return nil
	}
	// An incident can wait or end more than once, but only once for each proposal and outcome.
	round := string(c.Outcome)
	if c.Proposal != nil {
		round += ":" + c.Proposal.Hash
	}
	approvers, onCall := s.config.Approvers, strings.Fields(s.config.OnCall)
	var replies []reply
	switch {
	case c.State == incident.AwaitingApproval && c.Proposal != nil:
		replies = append(replies, summons("approval:"+c.Proposal.Hash, approvers, onCall,
			fmt.Sprintf("%s needs approval: %s", c.Incident, line(c.Proposal.Action, 500))))
	case c.State == incident.Escalated && c.NeedsPerson:
		reason, _ := splitEscalation(c.Escalation)
		text := fmt.Sprintf("%s needs a person to take over: %s", c.Incident, line(reason, 800))
		if s.Incident.Firing == 0 {
			text += " No alert is firing."
		}
		replies = append(replies, summons("escalation:"+round, onCall, approvers, text))
	}
	for n, part := range postmortem(c) {
		replies = append(replies, reply{message: part, slot: fmt.Sprintf("postmortem:%s:%d", round, n+1), revisable: true})
	}
	return replies
}

// summons mentions the people in first, or else those in second. With nobody to mention, it shows in
// the channel, where it would otherwise be hidden in the thread.
func summons(slot string, first, second []string, text string) reply {
	people := first
	if len(people) == 0 {
		people = second
	}
	if len(people) > 0 {
		text = mentions(people) + " " + text
	}
	return reply{slot: slot, message: message{text: text, blocks: []slackapi.Block{section(text)}, broadcast: len(people) == 0}}
}

func postmortem(c notify.Card) []message {
	parts := slices.Collect(slices.Chunk(fromMarkdown(c.Postmortem), sectionsPerPart))
	cut := len(parts) > maxPostmortemParts
	parts = parts[:min(len(parts), maxPostmortemParts)]
	var messages []message
	for n, part := range parts {
		title := "Postmortem of " + c.Incident.String()
		if len(parts) > 1 {
			title += fmt.Sprintf(", part %d of %d", n+1, len(parts))
		}
		m := message{text: title, blocks: append([]slackapi.Block{footnote(join(" · ", title, consoleLink(c)))}, sections(part)...)}
		if cut && n == len(parts)-1 {
			m.blocks = append(m.blocks, footnote(fmt.Sprintf("The rest is in the console, and in `agent99 incident export %s`.", c.Incident)))
		}
		messages = append(messages, m)
	}
	return messages
}

// answer shows a follow-up's answer, and how it moved the confidences.
func answer(e incident.Exchange) message {
	var text pages
	for l := range strings.Lines(e.Answer) {
		text.text(l)
		text.endLine()
	}
	all := text.finish()
	m := message{text: line(e.Answer, 300), blocks: sections(all[:min(len(all), sectionsPerPart)])}
	if len(all) > sectionsPerPart {
		m.blocks = append(m.blocks, footnote("The rest of this answer is in the console."))
	}
	var shifts []string
	for _, s := range e.Shifts[:min(len(e.Shifts), maxShifts)] {
		shifts = append(shifts, fmt.Sprintf("• %s, %s: %s → *%s*%s",
			line(s.Service, 60), s.Cause.Label(), percent(s.Old), percent(s.New), labelled(" · ", line(s.Reason, 150))))
	}
	if len(shifts) == 0 {
		m.blocks = append(m.blocks, footnote("No confidence changed."))
	} else {
		m.blocks = append(m.blocks, section("*Confidence*\n"+strings.Join(shifts, "\n")))
	}
	return m
}

// remark is a message of one sentence, which may hold outside text.
func remark(text string) message {
	text = line(text, 1000)
	return message{text: text, blocks: []slackapi.Block{section(text)}}
}
