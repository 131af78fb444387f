package cli

import (
	"cmp"
	"io"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/api/client"
)

func newAudit() *cobra.Command {
	cmd := &cobra.Command{Use: "audit [ID]", Short: "Print the end of the audit log, or of one incident's part of it", Args: cobra.MaximumNArgs(1)}
	people := cmd.Flags().Bool("people", false, "only what people did")
	kind := cmd.Flags().String("kind", "", "only this kind of row, such as approved or resumed")
	before := cmd.Flags().Int("before", 0, "only rows before this row number")
	limit := cmd.Flags().Int("limit", 100, "how many rows")
	return remote(cmd, func(c client.Client, args []string) (api.AuditList, error) {
		query := url.Values{
			"incident": args, "kind": {*kind}, "people": {strconv.FormatBool(*people)}, "before": {strconv.Itoa(*before)}, "limit": {strconv.Itoa(*limit)},
		}
		page, err := client.Get[api.AuditList](cmd.Context(), c, "/audit?"+query.Encode())
		switch n := len(page.Rows); {
		case err != nil:
		case n == 0:
			cmd.PrintErrln("No row matches.")
		case n == *limit:
			cmd.PrintErrf("These are the last %d rows. For earlier ones, add --before %d.\n", n, page.Rows[n-1].ID)
		}
		return page, err
	}, func(w io.Writer, page api.AuditList) error {
		rows := [][]string{{"ROW", "TIME", "INCIDENT", "KIND", "BY", "WHAT"}}
		for _, r := range slices.Backward(page.Rows) {
			rows = append(rows, []string{strconv.FormatInt(r.ID, 10), r.At.Format(time.RFC3339), r.Incident.String(), string(r.Kind), cmp.Or(r.Actor, "-"), r.Text})
		}
		return table(w, rows)
	})
}
