package reason

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/tools"
)

const (
	// firstRequestTokens bounds the request that opens a conversation, however large the incident.
	firstRequestTokens = 6000
	// A reply, with its thinking, may take maxReplyTokens. No call is made with room for less than minReplyTokens.
	minReplyTokens, maxReplyTokens = 2000, 8000
	maxTurns                       = 8
	maxCallsPerTurn                = 5
)

// task is what a conversation is for.
type task struct {
	name, system string
	// open writes the first message within so many tokens.
	open func(tokens int) string
	// budget is the count that the run's tokens may reach.
	budget int
	// investigates offers the read-only tools. concludes asks for a conclusion, rather than for text.
	investigates, concludes bool
	// say takes the model's text as it arrives. It may be nil.
	say func(string)
}

// plan is the start of a conversation. It is checkpointed, so that a resumed run sends what the
// first one sent even if the prompts, the config or an MCP server have changed since.
type plan struct {
	Request  Request  `json:"request"`
	Budget   int      `json:"budget"`
	Fallback string   `json:"fallback,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

// ending is how a conversation ended.
type ending struct {
	conclusion *conclusion
	// problem says why the model gave no answer, and final that no other model would do better.
	problem string
	final   bool
}

// run is one use of the agent on a case.
type run struct {
	*Agent
	Case
	journal Journal
	session *tools.Session
	tokens  int
	notes   []string
}

func (a *Agent) start(c Case, j Journal, sourceCalls int) *run {
	return &run{Agent: a, Case: c, journal: j, session: a.kit.Open(c.Incident, c.Data, c.Now, sourceCalls)}
}

// checkpoint runs do as a step. The value always passes through JSON, so a first run sees exactly
// what a resumed one would. A step that ctx cut short is not recorded as a result.
func checkpoint[T any](ctx context.Context, j Journal, name string, do func(context.Context) (T, error)) (T, error) {
	var value T
	stored, err := j.Step(ctx, name, func(ctx context.Context) ([]byte, error) {
		made, err := do(ctx)
		if err != nil {
			return nil, err
		}
		return json.Marshal(made)
	})
	if err == nil {
		err = json.Unmarshal(stored, &value)
	}
	if err != nil {
		return value, fmt.Errorf("step %s: %w", name, err)
	}
	return value, nil
}

// converse carries out a task, and adds each problem to the notes. The fallback starts a conversation
// of its own from the evidence found so far, because one model's thinking cannot be handed to another.
func (r *run) converse(ctx context.Context, t task) (ending, error) {
	for model := r.models[0]; ; {
		p, err := checkpoint(ctx, r.journal, t.name+".open", func(ctx context.Context) (plan, error) {
			return r.plan(ctx, t, model), ctx.Err()
		})
		if err != nil {
			return ending{}, err
		}
		r.notes = append(r.notes, p.Notes...)
		end, err := r.talk(ctx, t, p)
		if err != nil || end.problem == "" {
			return end, err
		}
		r.notes = append(r.notes, end.problem)
		if end.final || p.Fallback == "" {
			return end, nil
		}
		model = p.Fallback
	}
}

func (r *run) plan(ctx context.Context, t task, model string) plan {
	p := plan{Request: Request{Model: model, System: t.system}, Budget: t.budget}
	if i := slices.Index(r.models, model); i >= 0 && i+1 < len(r.models) {
		p.Fallback = r.models[i+1]
	}
	if t.concludes {
		p.Request.Tools = []tools.Spec{concludeSpec()}
	}
	if t.investigates {
		p.Request.Tools = append(tools.Specs(nil), p.Request.Tools...)
		for _, server := range r.config.MCPServers {
			specs, err := server.Specs(ctx)
			if err != nil {
				p.Notes = append(p.Notes, tools.Line(err.Error(), 300)+".")
			}
			p.Request.Tools = append(p.Request.Tools, specs...)
		}
	}
	const leastOpening = 1500 // Many tools from other servers must not crowd the incident out.
	room := firstRequestTokens - EstimateTokens(p.Request) - 2*messageTokens
	p.Request.Messages = []Message{{Text: t.open(max(room, leastOpening))}}
	return p
}

func (r *run) talk(ctx context.Context, t task, p plan) (ending, error) {
	request, input, reminded := p.Request, EstimateTokens(p.Request), false
	for turns := maxTurns; turns > 0; turns-- {
		reply, err := r.ask(ctx, t, request, input, p.Budget)
		if err != nil || reply.Problem != "" {
			return ending{problem: reply.Problem, final: reply.Final}, err
		}
		if i := slices.IndexFunc(reply.Calls, func(c ToolCall) bool { return c.Name == concludeTool }); t.concludes && i >= 0 {
			return concluded(request.Model, reply.Calls[i].Arguments), nil
		}
		var next Message
		switch {
		case len(reply.Calls) > 0:
			if next.Results, err = r.useTools(ctx, t, reply.Calls); err != nil {
				return ending{}, err
			}
		case !t.concludes:
			return ending{}, nil
		case reminded:
			return ending{problem: fmt.Sprintf("The model %s gave no conclusion.", request.Model)}, nil
		}
		// What the server counted is exact, so only the new message needs an estimate.
		input = reply.InputTokens + reply.OutputTokens + estimateMessage(next) + tools.Tokens(lastTurn) + messageTokens
		if len(reply.Calls) == 0 || turns == 2 || r.tokens+2*(input+minReplyTokens)+2*minReplyTokens > p.Budget {
			next.Text, reminded = lastTurn, true
		}
		request.Messages = append(slices.Clip(request.Messages), reply.Message, next)
	}
	return ending{problem: fmt.Sprintf("The model %s did not finish in %d turns.", request.Model, maxTurns), final: true}, nil
}

// turn is the checkpoint of one call to a model. Its counts are what the call is charged.
type turn struct {
	Response
	Problem string `json:"problem,omitempty"`
	Final   bool   `json:"final,omitempty"`
}

// ask makes one call within the budget, or replays it.
func (r *run) ask(ctx context.Context, t task, request Request, input, budget int) (turn, error) {
	say, streamed := func(string) {}, false
	if t.say != nil {
		say = t.say
	}
	reply, err := checkpoint(ctx, r.journal, t.name+".model", func(ctx context.Context) (turn, error) {
		streamed = true
		request.MaxTokens = min(budget-r.tokens-input, maxReplyTokens)
		if request.MaxTokens < minReplyTokens {
			return turn{Problem: "The model stopped because its token budget (model.budgets) is spent.", Final: true}, nil
		}
		return r.pay(ctx, request, input, say)
	})
	if !streamed {
		say(reply.Text)
	}
	if reply.Text != "" {
		say("\n\n")
	}
	r.tokens += reply.InputTokens + reply.OutputTokens
	return reply, err
}

// pay reserves the most that a call can cost, makes it, and settles for what it did cost.
func (r *run) pay(ctx context.Context, request Request, input int, say func(string)) (turn, error) {
	reserved := input + request.MaxTokens
	if err := r.journal.Reserve(ctx, reserved); errors.Is(err, ErrBudget) {
		return turn{Problem: "The model stopped because the day's token budget (model.budgets.daily_tokens) is spent.", Final: true}, nil
	} else if err != nil {
		return turn{}, err
	}
	response, err := r.complete(ctx, request, say)
	if err != nil && ctx.Err() != nil {
		return turn{}, ctx.Err()
	}
	reply := turn{Response: charged(response, err, input, request.MaxTokens), Problem: r.explain(request.Model, response, err)}
	reply.FromModel = true
	used := reply.InputTokens + reply.OutputTokens
	note := fmt.Sprintf("%s read %d tokens and wrote %d", request.Model, reply.InputTokens, reply.OutputTokens)
	if reply.Problem != "" {
		note, reply.Message = reply.Problem, Message{}
		r.log.WarnContext(ctx, "model call failed", "incident", r.Incident.ID.String(), "problem", reply.Problem)
	}
	if err := r.journal.Settle(ctx, reserved, used); err != nil {
		return turn{}, err
	}
	return reply, r.journal.Note(ctx, incident.ModelCalled, note)
}

// charged fills in the counts that the server did not give. A call that was turned away is free; one
// that was cut off may have cost all that it was allowed.
func charged(r Response, err error, input, maxOutput int) Response {
	failure, answered := errors.AsType[*APIError](err)
	dial, _ := errors.AsType[*net.OpError](err)
	switch {
	case answered && failure.Status != http.StatusOK, dial != nil && dial.Op == "dial":
		r.InputTokens, r.OutputTokens = 0, 0
	case err != nil || r.Stop == Broken:
		r.InputTokens, r.OutputTokens = input, maxOutput
	case r.InputTokens <= 0 || r.OutputTokens < 0:
		r.InputTokens, r.OutputTokens = input, estimateMessage(r.Message)
	}
	return r
}

// explain says what went wrong with a call, or nothing if it gave a whole reply.
func (a *Agent) explain(model string, r Response, err error) string {
	var what string
	failure, answered := errors.AsType[*APIError](err)
	switch {
	case answered:
		what = failure.Error()
	case errors.Is(err, context.DeadlineExceeded):
		what = fmt.Sprintf("timed out after %s", a.config.Timeout)
	case err != nil:
		what = "could not be reached: " + err.Error()
	case r.Stop == Refused:
		what = "refused to answer"
	case r.Stop == Truncated:
		what = "ran out of room, and its reply was cut short"
	case r.Stop == Broken:
		what = "broke off in the middle of its reply"
	case strings.TrimSpace(r.Text) == "" && len(r.Calls) == 0:
		what = "sent an empty reply"
	default:
		return ""
	}
	if key := string(a.config.APIKey); len(key) >= 8 {
		what = strings.ReplaceAll(what, key, a.config.APIKey.String())
	}
	return fmt.Sprintf("The model %s %s.", model, tools.Line(what, 300))
}

// useTools answers every call, since one left open makes each later request fail.
func (r *run) useTools(ctx context.Context, t task, calls []ToolCall) ([]ToolResult, error) {
	results := make([]ToolResult, len(calls))
	for i, call := range calls {
		result := tools.Failure("Not run: no more tool calls are allowed in this turn.")
		if t.investigates && i < maxCallsPerTurn {
			var err error
			result, err = r.useTool(ctx, t.name, call, func(ctx context.Context) tools.Result {
				if result, ok := r.session.CallRemote(ctx, r.config.MCPServers, call.Name, []byte(call.Arguments)); ok {
					return result
				}
				return r.session.Call(ctx, call.Name, []byte(call.Arguments))
			})
			if err != nil {
				return nil, err
			}
		}
		if result.Data != nil {
			result.Text = fmt.Sprintf("Source calls left: %d. %s", r.session.CallsLeft, result.Text)
		}
		results[i] = ToolResult{ID: call.ID, Text: tools.Wrap(result.Text), Failed: result.Failed}
	}
	return results, nil
}

// useTool runs a tool as a step, and keeps what it found.
func (r *run) useTool(ctx context.Context, task string, call ToolCall, do func(context.Context) tools.Result) (tools.Result, error) {
	result, err := checkpoint(ctx, r.journal, task+".tool", func(ctx context.Context) (tools.Result, error) {
		result := traceTool(ctx, call, do)
		if ctx.Err() != nil {
			return result, ctx.Err()
		}
		note := fmt.Sprintf("%s %s: %s", tools.Line(call.Name, 64), tools.Line(call.Arguments, 120), tools.Line(result.Text, 160))
		return result, r.journal.Note(ctx, incident.ToolCalled, note)
	})
	r.session.Keep(result)
	return result, err
}
