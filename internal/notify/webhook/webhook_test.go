package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/notify/notifytest"
	"github.com/agent99/agent99/internal/secret"
)

const key = "0123456789abcdef"

type delivery struct {
	header http.Header
	body   []byte
}

// setup returns a webhook whose receiver answers with each status in turn.
func setup(t *testing.T, statuses ...int) (*Webhook, *httptest.Server, chan delivery) {
	got, answers := make(chan delivery, 10), make(chan int, len(statuses))
	for _, status := range statuses {
		answers <- status
	}
	close(answers)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- delivery{r.Header, body}
		status := max(<-answers, http.StatusOK)
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "7")
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	hook, err := New(Config{Name: "pager", URL: secret.Value(server.URL + "/private-path"), Secret: key})
	require.NoError(t, err)
	return hook, server, got
}

func TestSignedAndRetriedUnderOneID(t *testing.T) {
	hook, _, got := setup(t, http.StatusBadGateway)
	a := notify.Announcement{Incident: notifytest.Proposed(), Key: "k"}
	receipt, err := hook.Announce(t.Context(), a)
	require.ErrorContains(t, err, "502")
	require.NotErrorIs(t, err, notify.ErrRefused)
	require.Empty(t, receipt)

	a.InDoubt = true
	a.Incident.AlertCount++
	a.Receipt, err = hook.Announce(t.Context(), a)
	require.NoError(t, err)
	first, second := <-got, <-got
	require.Equal(t, first.header.Get("X-Agent99-Delivery"), second.header.Get("X-Agent99-Delivery"))

	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprintf(mac, "%s.%s", second.header.Get("X-Agent99-Timestamp"), second.body)
	require.Equal(t, fmt.Sprintf("sha256=%x", mac.Sum(nil)), second.header.Get("X-Agent99-Signature"))
	var event notify.Event
	require.NoError(t, json.Unmarshal(second.body, &event))
	require.Equal(t, event.ID, second.header.Get("X-Agent99-Delivery"))
	require.Equal(t, "incident.awaiting_approval", second.header.Get("X-Agent99-Event"))
	require.Equal(t, a.Incident.Proposal.Hash, event.Card.Proposal.Hash)

	a.Incident.AlertCount++
	_, err = hook.Announce(t.Context(), a)
	require.NoError(t, err)
	require.Empty(t, got, "one more alert is no news")
}

func TestFailures(t *testing.T) {
	hook, server, got := setup(t, http.StatusTemporaryRedirect, http.StatusForbidden, http.StatusTooManyRequests)
	send := func() error {
		_, err := hook.Announce(t.Context(), notify.Announcement{Incident: notifytest.Opened()})
		return err
	}
	require.ErrorIs(t, send(), notify.ErrRefused)
	require.Len(t, got, 1, "the redirect is not followed")
	require.ErrorIs(t, send(), notify.ErrRefused)
	later, ok := errors.AsType[*notify.RetryAfter](send())
	require.True(t, ok)
	require.Equal(t, 7*time.Second, later.Wait)

	server.Close()
	err := send()
	require.Error(t, err)
	require.NotContains(t, err.Error(), "private-path")
}

func TestValidate(t *testing.T) {
	for want, c := range map[string]Config{
		"no name":       {URL: "https://hooks.example", Secret: key},
		"https://":      {Name: "a", URL: "hooks.example/x", Secret: key},
		"16 characters": {Name: "a", URL: "https://hooks.example", Secret: "short"},
	} {
		require.ErrorContains(t, c.Validate(), want)
	}
}
