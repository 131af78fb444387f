package modeltest

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/agent99/agent99/internal/reason"
)

// messagesAPI is Anthropic's. Every reply opens with a thinking block that is signed against the
// model, the system prompt, the tools and all earlier messages.
type messagesAPI struct{}

type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	Thinking  string          `json:"thinking"`
	Signature string          `json:"signature"`
	ID        string          `json:"id"`
	Input     json.RawMessage `json:"input"`
	ToolUseID string          `json:"tool_use_id"`
	Content   []block         `json:"content"`
}

const thought = "Let me weigh <this> & that."

func (messagesAPI) read(body []byte) (Request, string, error) {
	var in struct {
		Model       string
		MaxTokens   int `json:"max_tokens"`
		Stream      bool
		Temperature *float64
		System      []block
		Thinking    struct{ Type string }
		ToolChoice  struct{ Type string } `json:"tool_choice"`
		Tools       []struct {
			Name, Description string
			Schema            object `json:"input_schema"`
		}
		Messages []struct {
			Role    string
			Content []block
		}
	}
	switch err := json.Unmarshal(body, &in); {
	case err != nil:
		return Request{}, "", err
	case !in.Stream || in.MaxTokens < 1 || in.Temperature != nil:
		return Request{}, "", errors.New("a stream with max_tokens and no temperature is expected")
	case in.ToolChoice.Type == "any" || in.ToolChoice.Type == "tool" || in.Thinking.Type == "disabled":
		return Request{}, "", errors.New("this model can neither be forced to use a tool nor have thinking disabled")
	case len(in.Messages) == 0 || in.Messages[len(in.Messages)-1].Role != "user":
		return Request{}, "", errors.New("the conversation must end with a user message")
	}
	r := Request{Model: in.Model, MaxTokens: in.MaxTokens, Opening: in.Messages[0].Content[0].Text}
	var problems []error
	for _, t := range in.Tools {
		r.Tools, problems = append(r.Tools, t.Name), append(problems, checkTool(t.Name, t.Schema))
	}
	var open openCalls
	for i, m := range in.Messages {
		if len(m.Content) == 0 {
			return r, "", errors.New("a message is empty")
		}
		if first := m.Content[0]; m.Role == "assistant" {
			r.Turn++
			if problems = append(problems, open.closed()); first.Thinking != thought || first.Signature != sign(in.Model, in.System, in.Tools, in.Messages[:i]) {
				problems = append(problems, errors.New("a thinking block is missing, or bound to a different conversation"))
			}
		}
		for _, b := range m.Content {
			switch {
			case b.Type == "tool_use":
				open = append(open, b.ID)
			case b.Type == "tool_result":
				r.Results, problems = append(r.Results, b.Content[0].Text), append(problems, open.answer(b.ToolUseID))
			case b.Type == "text" && strings.TrimSpace(b.Text) == "":
				problems = append(problems, errors.New("a text block is blank"))
			case m.Role == "user":
				problems = append(problems, open.closed())
			}
		}
	}
	return r, sign(in.Model, in.System, in.Tools, in.Messages), errors.Join(append(problems, open.closed())...)
}

func (messagesAPI) write(w stream, a answer) {
	cached := a.input / 2
	w.send(object{"type": "message_start", "message": object{
		"id": "msg_1", "type": "message", "role": "assistant", "content": []object{},
		"usage": object{"input_tokens": a.input - cached, "cache_read_input_tokens": cached, "output_tokens": 0},
	}})
	index := 0
	send := func(start object, kind, field, text string, more ...object) {
		w.send(object{"type": "content_block_start", "index": index, "content_block": start})
		var deltas []object
		for _, piece := range pieces(text) {
			deltas = append(deltas, object{"type": kind, field: piece})
		}
		for _, delta := range append(deltas, more...) {
			w.send(object{"type": "content_block_delta", "index": index, "delta": delta})
		}
		w.send(object{"type": "content_block_stop", "index": index})
		index++
	}
	send(object{"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", thought, object{"type": "signature_delta", "signature": a.seal})
	send(object{"type": "text", "text": ""}, "text_delta", "text", a.Text)
	stop := map[reason.Stop]string{reason.Finished: "end_turn", reason.Truncated: "max_tokens", reason.Refused: "refusal"}[a.Stop]
	for i, call := range a.Calls {
		send(object{"type": "tool_use", "id": a.callID(i), "name": call.Name, "input": object{}}, "input_json_delta", "partial_json", call.Arguments)
		if a.Stop == reason.Finished {
			stop = "tool_use"
		}
	}
	if a.Status == http.StatusOK {
		w.send(failure("scripted failure"))
	} else if a.Stop != reason.Broken {
		w.send(object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": a.output}})
		w.send(object{"type": "message_stop"})
	}
}
