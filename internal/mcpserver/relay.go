package mcpserver

import (
	"context"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/tools"
)

// Relay offers the tools of the running server at endpoint on another transport, until that closes.
// Only the server may open the store, since a SQLite file has one process.
func Relay(ctx context.Context, endpoint string, token secret.Value, transport mcp.Transport) error {
	upstream, err := tools.Dial(ctx, endpoint, token)
	if err != nil {
		return unreachable(endpoint, err)
	}
	defer upstream.Close()
	hello := upstream.InitializeResult()
	server := mcp.NewServer(hello.ServerInfo, &mcp.ServerOptions{Instructions: hello.Instructions})
	for tool, err := range upstream.Tools(ctx, nil) {
		if err != nil {
			return unreachable(endpoint, err)
		}
		server.AddTool(tool, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			result, err := forward(ctx, endpoint, token, call.Params)
			if err != nil {
				return text(unreachable(endpoint, err).Error(), true), nil
			}
			return &mcp.CallToolResult{Content: result.Content, IsError: result.IsError}, nil
		})
	}
	return server.Run(ctx, transport)
}

// forward opens a session for each call, so that the relay outlives a restart of the server.
func forward(ctx context.Context, endpoint string, token secret.Value, call *mcp.CallToolParamsRaw) (*mcp.CallToolResult, error) {
	upstream, err := tools.Dial(ctx, endpoint, token)
	if err != nil {
		return nil, err
	}
	defer upstream.Close()
	params := &mcp.CallToolParams{Name: call.Name}
	if len(call.Arguments) > 0 {
		params.Arguments = call.Arguments
	}
	return upstream.CallTool(ctx, params)
}

func unreachable(endpoint string, err error) error {
	return fmt.Errorf("call %s: %w; check that `agent99 serve` is running there, and the API token", endpoint, err)
}
