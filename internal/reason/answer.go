package reason

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/tools"
)

// questionCalls is how many times one question may call the source.
const questionCalls = 4

const needsModel = `Free-form questions need a language model, and none is configured (see model.provider). ` +
	`Without one you can ask "evidence 1", "check 1" or "rule out 1: the reason".`

// Reply is the answer to a question, with what it changed.
type Reply struct {
	Exchange incident.Exchange
	// Brief is nil if it is unchanged. It may have gained evidence while no confidence moved.
	Brief *brief.Brief
	// Data is what was newly read from the source. It is never nil.
	Data *telemetry.Data
}

// Answer answers a follow-up, and passes the text to stream, which may be nil, as it is written. A
// question that makes no sense for the brief fails with incident.ErrInvalid before any step is taken.
// A model's failure is told in the answer.
func (a *Agent) Answer(ctx context.Context, c Case, history []incident.Exchange, q incident.Question, j Journal, stream func(string)) (Reply, error) {
	q, err := Admit(q, c.Incident)
	if err != nil {
		return Reply{}, err
	}
	ctx, span := startAgentSpan(ctx, c.Incident.ID)
	defer span.End()
	f := &followUp{run: a.start(c, j, questionCalls), question: q, stream: stream, brief: *c.Incident.Brief}
	switch {
	case q.Kind == incident.ShowEvidence:
		f.showEvidence()
	case q.Kind == incident.RunCheck:
		err = f.runCheck(ctx)
	case q.Kind == incident.RuleOut:
		f.ruleOut()
	case !a.HasModel():
		f.say(needsModel)
	default:
		err = f.chat(ctx, history)
	}
	if err != nil {
		return Reply{}, err
	}
	answer := secret.Mask(strings.TrimSpace(f.answer.String()))
	reply := Reply{Exchange: incident.Exchange{Question: q, At: c.Now, Answer: answer, Tokens: f.tokens}, Data: f.session.Gathered}
	if q.ReadOnly {
		// The data would move the brief at the next revision.
		reply.Data = &telemetry.Data{}
	} else if len(f.shifts) > 0 || len(f.brief.Evidence) != len(c.Incident.Brief.Evidence) {
		reply.Brief, reply.Exchange.Shifts = &f.brief, f.shifts
	}
	return reply, nil
}

// followUp is an answer being written.
type followUp struct {
	*run
	question incident.Question
	stream   func(string)
	answer   strings.Builder
	brief    brief.Brief
	shifts   []brief.Shift
}

func (f *followUp) say(text string) {
	f.answer.WriteString(text)
	if f.stream != nil && text != "" {
		f.stream(text)
	}
}

func (f *followUp) showEvidence() {
	h := f.brief.Hypotheses[f.question.Number-1]
	f.say(fmt.Sprintf("%s, %s (%s): %s\n", h.Service, h.Cause.Label(), brief.Percent(h.Confidence), h.Statement))
	f.list("For", h.Supporting)
	f.list("Against", h.Contradicting)
	f.say("What would change it: " + h.WouldChange)
}

func (f *followUp) list(title string, cited []string) {
	if len(cited) > 0 {
		f.say(title + ":\n")
	}
	for _, e := range withEvidence(nil, f.session.Evidence, cited) {
		f.say(fmt.Sprintf("[%s] %s\n", e.ID, e.Text))
		if source := strings.TrimSpace(e.Query + " " + e.Link); source != "" {
			f.say("    " + source + "\n")
		}
	}
}

func (f *followUp) runCheck(ctx context.Context) error {
	q := f.brief.OpenQuestions[f.question.Number-1]
	if q.Run == nil {
		f.say("The telemetry cannot answer this one. It takes a person to " + q.Check + ".")
		return nil
	}
	call := ToolCall{Name: "query_" + string(q.Run.Signal), Arguments: q.Run.Service}
	result, err := f.useTool(ctx, "check", call, func(ctx context.Context) tools.Result { return f.session.Check(ctx, *q.Run, true) })
	if err != nil {
		return err
	}
	f.say(q.Question + "\n" + result.Text)
	f.brief.Evidence = withEvidence(f.brief.Evidence, f.session.Evidence, ids(result.Evidence))
	old := f.brief
	f.brief = f.remeasure(old)
	f.shifts = brief.Diff(old, f.brief, fmt.Sprintf("the engine read the latest %s of %s", q.Run.Signal, q.Run.Service))
	if len(f.shifts) == 0 {
		f.say("No confidence moved.")
	}
	return nil
}

func (f *followUp) ruleOut() {
	if f.question.ReadOnly {
		f.say("Only someone who may decide on this incident can rule a hypothesis out.")
		return
	}
	old, service := f.brief, f.brief.Hypotheses[f.question.Number-1].Service
	why := fmt.Sprintf("ruled out by %s: %s", cmp.Or(f.question.By.Name, "a responder"), cmp.Or(tools.Line(f.question.Text, 300), "no reason given"))
	f.brief = f.run.ruleOut(old, service, why)
	f.shifts = brief.Diff(old, f.brief, service+" was "+why)
	f.say(fmt.Sprintf("%s is ruled out. %s", service, f.brief.Summary))
}

func (f *followUp) chat(ctx context.Context, history []incident.Exchange) error {
	var earlier []string
	for _, e := range slices.Backward(history) {
		earlier = append(earlier, fmt.Sprintf("Asked (%s): %s", e.Question.Kind, e.Question.Text), "Answered: "+e.Answer)
	}
	question, budget := "\nThe responder asks: "+f.question.Text, f.config.Budgets.QuestionTokens
	// The answer leaves the second pass enough for one call, unless that would starve the answer itself.
	const oneCall = firstRequestTokens + minReplyTokens
	end, err := f.converse(ctx, task{
		name: "answer", system: answerPrompt, budget: max(budget-oneCall, oneCall), investigates: true, say: f.say,
		open: func(tokens int) string {
			return f.opening(f.brief, max(tokens-tools.Tokens(question), 1500), section{"Earlier questions, latest first", earlier, 30}) + question
		},
	})
	if err != nil {
		return err
	}
	answer := f.answer.String()
	if answer != "" { // One that broke off has been read too.
		f.checkCitations(answer)
	}
	old := f.brief
	f.brief = f.remeasure(old)
	const remeasured = "the engine read the data gathered for this answer"
	f.shifts = brief.Diff(old, f.brief, remeasured)
	if end.problem == "" && !f.question.ReadOnly {
		exchange := section{"The exchange", append([]string{"Asked: " + f.question.Text}, strings.SplitAfter(answer, ". ")...), 40}
		end, err = f.converse(ctx, task{
			name: "review", system: reviewPrompt, budget: budget, concludes: true,
			open: func(tokens int) string { return f.opening(f.brief, min(tokens, 3000), exchange) },
		})
		if end.conclusion != nil {
			ruling := judge(f.brief, *end.conclusion, f.session.Evidence)
			f.brief, f.shifts = ruling.brief, ruling.shifts(old, remeasured)
		} else if err == nil {
			f.notes = append(f.notes, "So the model did not review the confidences.")
		}
	}
	f.say(strings.Join(f.notes, " "))
	return err
}

// checkCitations shows the new evidence that an answer cites, and says where it cites none or too much.
func (f *followUp) checkCitations(answer string) {
	var found, invented []string
	cited := citation().FindAllString(answer, -1)
	for _, id := range slices.Compact(slices.Sorted(slices.Values(cited))) {
		if !holds(f.session.Evidence, id) {
			invented = append(invented, id)
		} else if !holds(f.brief.Evidence, id) {
			found = append(found, id)
		}
	}
	f.list("New evidence", found)
	f.brief.Evidence = withEvidence(f.brief.Evidence, f.session.Evidence, found)
	if len(invented) > 0 {
		f.notes = append(f.notes, fmt.Sprintf("There is no evidence %s: do not rely on what cites it.", strings.Join(invented, ", ")))
	} else if len(cited) == 0 {
		f.notes = append(f.notes, "This answer cites no evidence.")
	}
}
