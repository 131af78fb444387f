package cardfile

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/notify/notifytest"
)

func events(t *testing.T, path string) (names []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		var e notify.Event
		require.NoError(t, json.Unmarshal([]byte(line), &e))
		require.True(t, strings.HasSuffix(line, "\n"))
		names = append(names, e.Name)
	}
	return names
}

// announce uses a new File each time, as a restarted process would.
func announce(t *testing.T, path string, i *incident.Incident, receipt string, inDoubt bool) string {
	t.Helper()
	receipt, err := New(path).Announce(t.Context(), notify.Announcement{Incident: i, Key: "k", Receipt: receipt, InDoubt: inDoubt})
	require.NoError(t, err)
	return receipt
}

func TestOneLineForEachMilestone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "cards.jsonl")
	var receipt string
	for _, i := range []*incident.Incident{notifytest.Opened(), notifytest.Proposed(), notifytest.Proposed(), notifytest.Verified()} {
		receipt = announce(t, path, i, receipt, false)
	}
	require.Equal(t, []string{"incident.investigate", "incident.awaiting_approval", "incident.done"}, events(t, path))
}

func TestCrashAnywhereInALine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cards.jsonl")
	long := notifytest.Verified()
	long.Postmortem = strings.Repeat("long ", 20_000)
	receipt := announce(t, path, notifytest.Opened(), "", false)
	before, err := os.Stat(path)
	require.NoError(t, err)
	announce(t, path, long, receipt, false)
	whole, err := os.ReadFile(path)
	require.NoError(t, err)

	start := int(before.Size())
	for _, size := range []int{start, start + 1, start + 7, start + 40, len(whole) - 2, len(whole) - 1, len(whole)} {
		require.NoError(t, os.WriteFile(path, whole[:size], 0o600))
		announce(t, path, long, receipt, true)
		require.Equal(t, []string{"incident.investigate", "incident.done"}, events(t, path), "cut at %d", size)
	}
}

func TestLineInDoubtAfterRotation(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cards.jsonl")
	receipt := announce(t, path, notifytest.Proposed(), announce(t, path, notifytest.Opened(), "", false), false)
	require.NoError(t, os.Rename(path, path+".1"))
	announce(t, path, notifytest.Verified(), receipt, false)
	announce(t, path, notifytest.Verified(), receipt, true)
	require.Equal(t, []string{"incident.done"}, events(t, path))
}

func TestSomeoneElsesTextIsKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cards.jsonl")
	require.NoError(t, os.WriteFile(path, []byte("my notes"), 0o600))
	announce(t, path, notifytest.Opened(), "", false)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, strings.HasPrefix(string(text), "my notes\n"+lineStart))
}

func TestManyIncidentsAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cards.jsonl")
	file := New(path)
	var group errgroup.Group
	for n := range 20 {
		group.Go(func() error {
			a := notify.Announcement{Incident: notifytest.Proposed(), Key: fmt.Sprint(n)}
			if _, err := file.Announce(t.Context(), a); err != nil {
				return err
			}
			a.InDoubt = true
			_, err := file.Announce(t.Context(), a)
			return err
		})
	}
	require.NoError(t, group.Wait())
	require.Len(t, events(t, path), 20)
}
