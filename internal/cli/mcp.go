package cli

import (
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/mcpserver"
)

func newMCP() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Offer incidents and the read-only tools to an editor or an agent, over stdio",
		Long: "Speaks the Model Context Protocol on standard input and output, and relays each call to /mcp of the running server.\n" +
			"It can read and diagnose. It cannot approve or run anything.",
		Example: "  AGENT99_URL=https://agent99.example.com AGENT99_API_TOKEN=... agent99 mcp",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			server, err := connect(cmd)
			if err != nil {
				return err
			}
			err = mcpserver.Relay(cmd.Context(), strings.TrimRight(server.URL, "/")+"/mcp", server.Token, &mcp.StdioTransport{})
			if cmd.Context().Err() != nil {
				return nil // A signal is how an editor ends it.
			}
			return err
		},
	}
}
