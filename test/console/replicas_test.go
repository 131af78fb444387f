//go:build real

package console

import (
	"bufio"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/test/programs"
)

func TestRealSessionsAndStreamsWorkOnAnyReplica(t *testing.T) {
	database := secret.Value(programs.StartPostgres(t).NewDatabase(t))
	shared := func(o *app.Options) { o.Config.DatabaseURL, o.Config.PublicURL = database, "http://console.invalid" }
	one := start(t, shared)
	one.fail("cart")
	here, other := one.signIn(viewerToken), start(t, shared)
	// A load balancer would send the same cookie to either.
	there := other.visit()
	there.Jar.SetCookies(there.get("/").Request.URL, here.Jar.Cookies(here.get("/").Request.URL))
	require.Contains(t, there.get("/?q=errorrate+cart").Text, "Needs approval")
	response := there.open(http.MethodGet, first+"/stream", nil)
	defer response.Body.Close()
	stream := bufio.NewReader(response.Body)
	readUntil(t, stream, "Opened by HighErrorRate")

	_, err := one.Engine.Ask(t.Context(), 1, incident.Question{Text: "evidence 1", By: incident.Actor{Name: "elsewhere"}}, nil)
	require.NoError(t, err)
	readUntil(t, stream, "elsewhere asked")
	here.post("/sign-out", nil)
	require.Equal(t, http.StatusUnauthorized, there.get("/").StatusCode)
}
