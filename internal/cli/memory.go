package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/api/client"
)

func newMemory() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the remembered incidents, newest first", Args: cobra.NoArgs}
	limit := list.Flags().Int("limit", 50, "how many to list")
	offset := list.Flags().Int("offset", 0, "how many to pass over")
	remote(list, func(c client.Client, _ []string) (api.EpisodeList, error) {
		return client.Get[api.EpisodeList](list.Context(), c, fmt.Sprintf("/episodes?limit=%d&offset=%d", *limit, *offset))
	}, func(w io.Writer, page api.EpisodeList) error {
		if len(page.Episodes) < page.Total || page.Total == 0 {
			defer list.PrintErrf("%d of %d episodes.\n", len(page.Episodes), page.Total)
		}
		rows := [][]string{{"ID", "EPISODE"}}
		for _, e := range page.Episodes {
			rows = append(rows, []string{e.Incident.String(), e.Gist()})
		}
		return table(w, rows)
	})

	forget := &cobra.Command{Use: "forget ID", Short: "Remove an incident's episode, so that it is never recalled", Args: cobra.ExactArgs(1)}
	remote(forget, func(c client.Client, args []string) (struct{}, error) {
		return client.Send[struct{}](forget.Context(), c, http.MethodDelete, "/episodes/"+url.PathEscape(args[0]), struct{}{})
	}, say("Forgotten. The incident and its audit rows are kept."))

	return group("memory", "List and forget what is remembered of past incidents", list, forget)
}
