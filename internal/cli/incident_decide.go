package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/api/client"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
)

func newDecision(approve bool) *cobra.Command {
	verb, short := "reject", "Reject an incident's proposal, which escalates it"
	if approve {
		verb, short = "approve", "Approve an incident's proposal, which then runs once"
	}
	cmd := &cobra.Command{Use: verb + " ID", Short: short, Args: cobra.ExactArgs(1)}
	var request api.DecisionRequest
	cmd.Flags().StringVar(&request.ProposalHash, "hash", "", "the proposal's hash, as \"incident show\" prints it; without it, a terminal asks you to confirm")
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the audit log")
	return remote(cmd, func(c client.Client, args []string) (inc *incident.Incident, err error) {
		if request.ProposalHash == "" {
			if inc, err = client.Get[*incident.Incident](cmd.Context(), c, incidentPath(args[0])); err != nil {
				return nil, err
			}
			if request.ProposalHash, err = confirm(cmd, inc, verb); err != nil {
				return nil, err
			}
		}
		return client.Send[*incident.Incident](cmd.Context(), c, http.MethodPost, incidentPath(args[0])+"/"+verb, request)
	}, printStanding)
}

// confirm returns the hash of the proposal that the person means. At a terminal it asks. Elsewhere
// it goes ahead only if the incident has had no other proposal that they could have read.
func confirm(cmd *cobra.Command, inc *incident.Incident, verb string) (hash string, err error) {
	switch p := inc.Proposal; {
	case p == nil:
		return "", fmt.Errorf("%s has no proposal to %s: it is in state %s", inc.ID, verb, inc.State)
	case inc.State != incident.AwaitingApproval: // The server says why not.
	case term.IsTerminal(int(os.Stdin.Fd())):
		cmd.PrintErrf("%s\n%s? [y/N] ", brief.Plain(p.Action), strings.ToUpper(verb[:1])+verb[1:])
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // No answer is a no.
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
			return "", errors.New("nothing was decided")
		}
	case inc.Proposals > 1:
		return "", fmt.Errorf("the proposal of %s has changed, and is now: %s; to %s that, add --hash %s", inc.ID, brief.Plain(p.Action), verb, p.Hash)
	}
	return inc.Proposal.Hash, nil
}

func newIncidentClose() *cobra.Command {
	cmd := &cobra.Command{
		Use: "close ID", Short: "Close an incident, and record its true cause for memory to learn from", Args: cobra.ExactArgs(1),
		Example: `  agent99 incident close INC-0007 --service redis --cause memory --note "maxmemory was unset"`,
	}
	var request api.CloseRequest
	cmd.Flags().StringVar(&request.Service, "service", "", "the service that the fault was in")
	cmd.Flags().StringVar((*string)(&request.Cause), "cause", "", fmt.Sprintf("its kind, one of %v", brief.Causes))
	cmd.Flags().StringVar(&request.Note, "note", "", "anything else worth keeping")
	return remote(cmd, func(c client.Client, args []string) (*incident.Incident, error) {
		return client.Send[*incident.Incident](cmd.Context(), c, http.MethodPost, incidentPath(args[0])+"/close", request)
	}, printStanding)
}

func newIncidentInvestigate() *cobra.Command {
	return incidentAction("investigate", "Investigate again and propose anew, after an expiry or a change to the config",
		"Investigating again. `agent99 incident show` will have the result.")
}

func newIncidentRetry() *cobra.Command {
	return incidentAction("retry", "Try an incident's failing tasks now, such as a card that Slack refused",
		"Trying again. `agent99 status` shows what still fails.")
}

// incidentAction is a command that posts nothing to the incident's route of the same name.
func incidentAction(name, short, done string) *cobra.Command {
	cmd := &cobra.Command{Use: name + " ID", Short: short, Args: cobra.ExactArgs(1)}
	return remote(cmd, func(c client.Client, args []string) (struct{}, error) {
		return client.Send[struct{}](cmd.Context(), c, http.MethodPost, incidentPath(args[0])+"/"+name, struct{}{})
	}, say(done))
}

// say shows a result that has nothing in it.
func say(text string) func(io.Writer, struct{}) error {
	return func(w io.Writer, _ struct{}) error {
		_, err := fmt.Fprintln(w, text)
		return err
	}
}
