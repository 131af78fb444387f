package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/agent99/agent99/internal/reason"
)

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func checkTool(name string, schema object) error {
	if !toolName.MatchString(name) || schema["type"] != "object" {
		return fmt.Errorf("the tool %q needs a plain name and the schema of an object", name)
	}
	return nil
}

// responsesAPI is OpenAI's. It stores nothing, so each turn's reasoning must come back with it.
type responsesAPI struct{}

func (responsesAPI) read(body []byte) (Request, string, error) {
	var in struct {
		Model     string
		MaxTokens int `json:"max_output_tokens"`
		Stream    bool
		Store     *bool
		Tools     []struct {
			Name       string
			Parameters object
		}
		Input []struct {
			Type, Role, Output string
			Content            json.RawMessage
			CallID             string `json:"call_id"`
			Encrypted          string `json:"encrypted_content"`
		}
	}
	switch err := json.Unmarshal(body, &in); {
	case err != nil:
		return Request{}, "", err
	case !in.Stream || in.MaxTokens < 16 || in.Store == nil || *in.Store || len(in.Input) == 0:
		return Request{}, "", errors.New("a stream that is not stored, with input and max_output_tokens of 16 or more, is expected")
	}
	r := Request{Model: in.Model, MaxTokens: in.MaxTokens}
	problems := []error{json.Unmarshal(in.Input[0].Content, &r.Opening)}
	for _, t := range in.Tools {
		r.Tools, problems = append(r.Tools, t.Name), append(problems, checkTool(t.Name, t.Parameters))
	}
	var open openCalls
	reasoned := false
	for _, item := range in.Input {
		switch item.Type {
		case "reasoning":
			r.Turn, reasoned, problems = r.Turn+1, item.Encrypted == sign(in.Model), append(problems, open.closed())
		case "function_call":
			if open = append(open, item.CallID); !reasoned {
				problems = append(problems, errors.New("a function call came without its reasoning item"))
			}
		case "function_call_output":
			r.Results, reasoned, problems = append(r.Results, item.Output), false, append(problems, open.answer(item.CallID))
		}
	}
	return r, sign(in.Model), errors.Join(append(problems, open.closed())...)
}

func (responsesAPI) write(w stream, a answer) {
	output := []object{{"type": "reasoning", "id": "rs_1", "summary": []object{}, "encrypted_content": a.seal}}
	for _, piece := range pieces(a.Text) {
		w.send(object{"type": "response.output_text.delta", "delta": piece})
	}
	part := object{"type": "output_text", "text": a.Text, "annotations": []object{}}
	if a.Stop == reason.Refused {
		part = object{"type": "refusal", "refusal": "No."}
	}
	if a.Text != "" || a.Stop == reason.Refused {
		output = append(output, object{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": []object{part}})
	}
	for i, call := range a.Calls {
		output = append(output, object{"type": "function_call", "id": "fc_1", "call_id": a.callID(i), "name": call.Name, "arguments": call.Arguments})
	}
	response := object{"status": "completed", "output": output, "usage": object{"input_tokens": a.input, "output_tokens": a.output}}
	switch {
	case a.Status == http.StatusOK:
		response["status"], response["error"] = "failed", object{"code": "server_error", "message": "scripted failure"}
	case a.Stop == reason.Truncated:
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	case a.Stop == reason.Broken:
		return
	}
	w.send(object{"type": fmt.Sprint("response.", response["status"]), "response": response})
}

// chatAPI is Chat Completions, as compatible servers speak it.
type chatAPI struct{}

func (chatAPI) read(body []byte) (Request, string, error) {
	var in struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		Stream    bool
		Format    object `json:"response_format"`
		Tools     []struct {
			Function struct {
				Name       string
				Parameters object
			}
		}
		Messages []struct {
			Role, Content string
			Calls         []struct{ ID string } `json:"tool_calls"`
			CallID        string                `json:"tool_call_id"`
		}
	}
	switch err := json.Unmarshal(body, &in); {
	case err != nil:
		return Request{}, "", err
	case !in.Stream || in.MaxTokens < 1 || len(in.Messages) < 2:
		return Request{}, "", errors.New("a stream with max_tokens, a system prompt and a message is expected")
	case in.Format != nil && len(in.Tools) > 0:
		return Request{}, "", errors.New("tools are skipped when response_format is set")
	}
	r := Request{Model: in.Model, MaxTokens: in.MaxTokens, Opening: in.Messages[1].Content}
	var problems []error
	for _, t := range in.Tools {
		r.Tools, problems = append(r.Tools, t.Function.Name), append(problems, checkTool(t.Function.Name, t.Function.Parameters))
	}
	var open openCalls
	for _, m := range in.Messages {
		if m.Role == "tool" {
			r.Results, problems = append(r.Results, m.Content), append(problems, open.answer(m.CallID))
			continue
		}
		if problems = append(problems, open.closed()); m.Role == "assistant" {
			r.Turn++
		}
		for _, call := range m.Calls {
			open = append(open, call.ID)
		}
	}
	return r, "", errors.Join(append(problems, open.closed())...)
}

func (chatAPI) write(w stream, a answer) {
	send := func(choice object) { w.send(object{"id": "chat_1", "choices": []object{choice}}) }
	for _, piece := range pieces(a.Text) {
		send(object{"delta": object{"role": "assistant", "content": piece}})
	}
	for i, call := range a.Calls {
		send(object{"delta": object{"tool_calls": []object{{"index": i, "id": a.callID(i), "type": "function", "function": object{"name": call.Name}}}}})
		for _, piece := range pieces(call.Arguments) {
			send(object{"delta": object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}})
		}
	}
	if a.Status == http.StatusOK {
		w.send(object{"error": object{"message": "scripted failure"}})
	} else if a.Stop != reason.Broken {
		// Some servers say "stop" even when they call tools.
		send(object{"delta": object{}, "finish_reason": map[reason.Stop]string{reason.Finished: "stop", reason.Truncated: "length", reason.Refused: "content_filter"}[a.Stop]})
		w.send(object{"id": "chat_1", "choices": []object{}, "usage": object{"prompt_tokens": a.input, "completion_tokens": a.output}})
		fmt.Fprint(w.w, "data: [DONE]\n\n")
	}
}
