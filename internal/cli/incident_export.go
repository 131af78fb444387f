package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/api/client"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
)

type exported struct {
	Dir string `json:"dir"`
}

func newIncidentExport() *cobra.Command {
	cmd := &cobra.Command{Use: "export ID [DIR]", Short: "Write an incident's telemetry as a snapshot folder, named for it by default", Args: cobra.RangeArgs(1, 2)}
	return remote(cmd, func(c client.Client, args []string) (exported, error) {
		id, err := incident.ParseID(args[0])
		if err != nil {
			return exported{}, err
		}
		export, err := client.Get[api.Export](cmd.Context(), c, incidentPath(args[0])+"/telemetry")
		if err != nil {
			return exported{}, err
		}
		dir := append(args, id.String())[1]
		return exported{dir}, snapshot.Write(dir, export.Alerts, export.Telemetry)
	}, func(w io.Writer, e exported) error {
		_, err := fmt.Fprintf(w, "Wrote %s. Replay it with: agent99 diagnose %[1]s\n", e.Dir)
		return err
	})
}
