package reason

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/secret"
)

// maxQuestion is the most characters in a question.
const maxQuestion = 4000

// command matches "evidence 2", "show evidence for payment", "run check #1" and "rule out payment: it was idle".
var command = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)^(?:(?:show|run)\s+)?(?:the\s+)?(evidence|check|rule[ _-]?out)` +
		`(?:\s+(?:(?:for|on)\s+)?(?:(?:hypothesis|question)\s+)?#?(\S+?))?(?:[.?]?|(?:\s*[:,]|\s+-\s|\s+because\s|\s)\s*(.*))$`)
})

// Admit is Understand for an incident, and fails with incident.ErrConflict if that has no brief yet.
func Admit(q incident.Question, inc *incident.Incident) (incident.Question, error) {
	if inc.Brief == nil {
		return q, fmt.Errorf("%w: %s has no brief yet", incident.ErrConflict, inc.ID)
	}
	return Understand(q, inc.Brief)
}

// Understand returns the question masked, with its kind and number filled in from its text. It fails
// with incident.ErrInvalid if the question makes no sense for the brief.
func Understand(q incident.Question, b *brief.Brief) (incident.Question, error) {
	if utf8.RuneCountInString(q.Text) > maxQuestion {
		return q, fmt.Errorf("%w: a question may be at most %d characters long", incident.ErrInvalid, maxQuestion)
	}
	q.Text = secret.Mask(strings.TrimSpace(q.Text))
	if q.Kind == "" {
		q = parse(q, b)
	}
	what, count := "hypotheses", len(b.Hypotheses)
	switch q.Kind {
	case incident.FreeForm:
		if q.Text == "" {
			return q, fmt.Errorf("%w: the question is empty", incident.ErrInvalid)
		}
		return q, nil
	case incident.RunCheck:
		what, count = "open questions", len(b.OpenQuestions)
	case incident.ShowEvidence, incident.RuleOut:
	default:
		return q, fmt.Errorf("%w: kind must be question, evidence, check or rule_out", incident.ErrInvalid)
	}
	if q.Number < 1 || q.Number > count {
		return q, fmt.Errorf("%w: the brief has %d %s; name one by its number, counting from 1", incident.ErrInvalid, count, what)
	}
	return q, nil
}

// parse reads a command. Anything else, such as "check whether redis is slow", is free-form.
func parse(q incident.Question, b *brief.Brief) incident.Question {
	q.Kind = incident.FreeForm
	match := command().FindStringSubmatch(q.Text)
	if match == nil {
		return q
	}
	verb, subject, why := strings.ToLower(match[1]), match[2], match[3]
	kind := incident.AskKind(verb)
	if strings.HasPrefix(verb, "rule") {
		kind = incident.RuleOut
	}
	number, err := strconv.Atoi(subject)
	switch {
	case kind != incident.RuleOut && why != "", kind == incident.RuleOut && strings.HasSuffix(q.Text, "?"):
		return q
	case err == nil:
	case subject == "":
		if kind != incident.RuleOut {
			number = 1
		}
	default:
		if number = numberOf(kind, subject, b); number == 0 {
			return q
		}
	}
	if q.Kind, q.Number = kind, number; kind == incident.RuleOut {
		q.Text = why
	}
	return q
}

// numberOf finds the hypothesis or the open question on a service, and returns 0 if there is none.
func numberOf(kind incident.AskKind, service string, b *brief.Brief) int {
	if kind == incident.RunCheck {
		return 1 + slices.IndexFunc(b.OpenQuestions, func(q brief.OpenQuestion) bool { return q.Run != nil && strings.EqualFold(q.Run.Service, service) })
	}
	return 1 + slices.IndexFunc(b.Hypotheses, func(h brief.Hypothesis) bool { return strings.EqualFold(h.Service, service) })
}
