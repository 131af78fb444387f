package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/api/client"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
)

func newIncidentAsk() *cobra.Command {
	cmd := &cobra.Command{
		Use: "ask ID QUESTION...", Short: "Ask a follow-up question", Args: cobra.MinimumNArgs(2),
		Example: `  agent99 incident ask INC-0007 evidence 2
  agent99 incident ask INC-0007 check 1
  agent99 incident ask INC-0007 "rule out 1: it was idle all night"
  agent99 incident ask INC-0007 "could the cache be to blame?"    # needs a model`,
	}
	var streamed string
	return remote(cmd, func(c client.Client, args []string) (incident.Exchange, error) {
		body, err := client.Open(cmd.Context(), c, http.MethodPost, incidentPath(args[0])+"/ask/stream", api.AskRequest{Question: strings.Join(args[1:], " ")})
		if err != nil {
			return incident.Exchange{}, err
		}
		defer body.Close()
		return readAnswer(body, func(delta string) {
			if asJSON, _ := cmd.Flags().GetBool("json"); !asJSON {
				streamed += delta
				fmt.Fprint(cmd.OutOrStdout(), plainLines(delta))
			}
		})
	}, func(w io.Writer, x incident.Exchange) error {
		rest, continues := strings.CutPrefix(x.Answer, strings.TrimSpace(streamed))
		if !continues { // What was stored differs from what was streamed, and is the answer that counts.
			rest = "\n\n" + x.Answer
		}
		fmt.Fprintln(w, plainLines(rest))
		var rows [][]string
		for _, s := range x.Shifts {
			rows = append(rows, []string{s.Service, s.Cause.Label(), brief.Percent(s.Old) + " -> " + brief.Percent(s.New), fmt.Sprintf("%+.0f", 100*(s.New-s.Old)), s.Reason})
		}
		if len(rows) > 0 {
			fmt.Fprintln(w, "\nConfidence moved:")
		}
		return table(w, rows)
	})
}

// plainLines is brief.Plain for text that keeps its line breaks.
func plainLines(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = brief.Plain(lines[i])
	}
	return strings.Join(lines, "\n")
}

// readAnswer reads the server-sent events of an answer, each of which has one line of data.
func readAnswer(stream io.Reader, delta func(string)) (exchange incident.Exchange, err error) {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, 4<<20)
	var event string
	for err == nil && lines.Scan() {
		field, value, _ := strings.Cut(lines.Text(), ": ")
		switch {
		case field == "event":
			event = value
		case field == "data" && event == "answer":
			err = json.Unmarshal([]byte(value), &exchange)
			return exchange, err
		case field == "data" && event == "failure":
			var failure api.AnswerFailure
			err = json.Unmarshal([]byte(value), &failure)
			return exchange, cmp.Or(err, errors.New(failure.Detail))
		case field == "data":
			var piece api.AnswerDelta
			err = json.Unmarshal([]byte(value), &piece)
			delta(piece.Text)
		}
	}
	return exchange, fmt.Errorf("the connection ended before the answer did; look among the incident's follow-ups before you ask again: %w",
		cmp.Or(err, lines.Err(), io.ErrUnexpectedEOF))
}
