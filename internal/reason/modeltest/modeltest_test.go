package modeltest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/reason/providers"
)

// lenient collects what would fail a test.
type lenient struct {
	testing.TB
	complaints chan string
}

func (l lenient) Errorf(format string, args ...any) { l.complaints <- fmt.Sprintf(format, args...) }

func TestTheStandInTurnsDownWhatTheRealAPIsDo(t *testing.T) {
	unanswered := func(r *reason.Request) { r.Messages[2] = reason.Message{Text: "Go on."} }
	thoughtless := func(r *reason.Request) { r.Messages[1].Native = r.Messages[1].Native[1:] }
	for _, test := range []struct {
		vendor reason.Vendor
		spoil  func(*reason.Request)
		want   string
	}{
		{reason.Anthropic, func(r *reason.Request) { r.System += " It is noon." }, "bound to a different conversation"},
		{reason.Anthropic, func(r *reason.Request) { r.Messages[0].Text = "Shorter." }, "bound to a different conversation"},
		{reason.Anthropic, func(r *reason.Request) { r.Messages = r.Messages[:2] }, "must end with a user message"},
		{reason.Anthropic, thoughtless, "thinking block is missing"},
		{reason.OpenAI, thoughtless, "without its reasoning item"},
		{reason.Anthropic, unanswered, "have no result"},
		{reason.OpenAI, unanswered, "have no result"},
		{reason.Compatible, unanswered, "have no result"},
	} {
		watcher := lenient{t, make(chan string, 1)}
		provider := providers.New(Start(watcher, Turns(Use("look", "{}"))).Config(test.vendor))
		request := reason.Request{Model: "main", System: "Be brief.", MaxTokens: 100, Messages: []reason.Message{{Text: "Hello."}}}
		first, err := provider.Complete(t.Context(), request, func(string) {})
		require.NoError(t, err)
		first.FromModel = true
		request.Messages = append(request.Messages, first.Message, reason.Message{Results: []reason.ToolResult{{ID: first.Calls[0].ID, Text: "Seen."}}})
		test.spoil(&request)
		_, err = provider.Complete(t.Context(), request, func(string) {})
		require.ErrorContains(t, err, test.want)
		require.Contains(t, <-watcher.complaints, test.want)
	}
}
