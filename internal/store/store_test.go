package store_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/store/storetest"
	"github.com/agent99/agent99/internal/telemetry"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func add(t *testing.T, s *store.Store, title string, state incident.State) {
	t.Helper()
	require.NoError(t, s.Write(t.Context(), func(tx *store.Tx) error {
		r, err := tx.NewIncident(t.Context(), incident.Open(alert.Alert{Severity: alert.Warning}, noon))
		require.NoError(t, err)
		r.Title, r.State, r.Events = title, state, []incident.Event{{At: noon, Kind: incident.Opened, Text: title}}
		return tx.Save(t.Context(), r)
	}))
}

func byHand(t *testing.T, s *store.Store, statement string) error {
	db, pool := s.Handles()
	if pool != nil {
		db = stdlib.OpenDBFromPool(pool)
	}
	_, err := db.ExecContext(t.Context(), statement)
	return err
}

func TestStoreOnSQLite(t *testing.T) { testStore(t, storetest.SQLite) }

func testStore(t *testing.T, backend storetest.Backend) {
	options := backend(t)
	s := storetest.Open(t, options)
	add(t, s, "cart at 100%", incident.AwaitingApproval)
	add(t, s, "Cart\x00 is slow\xff", incident.Verify)
	add(t, s, "ads", incident.Verify)

	t.Run("the list puts what needs a person first, and pages and searches", func(t *testing.T) {
		ids := func(f store.Filter) (ids []incident.ID, total int) {
			page, total, err := s.Incidents(t.Context(), f)
			require.NoError(t, err)
			for _, summary := range page {
				ids = append(ids, summary.ID)
			}
			return ids, total
		}
		page, total := ids(store.Filter{Limit: 2})
		require.Equal(t, []incident.ID{1, 3}, page)
		require.Equal(t, 3, total)
		page, _ = ids(store.Filter{Limit: 9, Search: "CART", Open: true, Offset: 1})
		require.Equal(t, []incident.ID{2}, page)
		page, _ = ids(store.Filter{Limit: 9, Search: "%"})
		require.Equal(t, []incident.ID{1}, page)
	})

	t.Run("the audit log is append-only", func(t *testing.T) {
		require.ErrorContains(t, byHand(t, s, `UPDATE audit SET text = ''`), "append-only")
		require.ErrorContains(t, byHand(t, s, `DELETE FROM audit`), "append-only")
	})

	t.Run("tokens stop at the daily limit", func(t *testing.T) {
		for i, want := range []bool{true, true, false} {
			spent, err := s.SpendTokens(t.Context(), noon, 50, 120)
			require.NoError(t, err)
			require.Equal(t, want, spent, i)
		}
		spent, err := s.SpendTokens(t.Context(), noon.Add(12*time.Hour), 50, 120)
		require.NoError(t, err)
		require.True(t, spent)
	})

	t.Run("a change is kept once, and stays in its environment", func(t *testing.T) {
		for _, env := range []string{"", "prod", "prod", "staging"} {
			change := telemetry.Change{Time: noon, Service: "cart", Description: env}
			require.NoError(t, s.AddChange(t.Context(), store.Change{Change: change, Environment: telemetry.Environment{Name: env}}))
		}
		changes, err := s.Changes(t.Context(), telemetry.Environment{Name: "prod"}, telemetry.Range{From: noon, To: noon})
		require.NoError(t, err)
		require.Len(t, changes, 2)
	})

	t.Run("an announcement ends only for its holder, and loses no later wish", func(t *testing.T) {
		ctx, later := t.Context(), noon.Add(time.Second)
		wish := func(at time.Time) {
			require.NoError(t, s.Write(ctx, func(tx *store.Tx) error {
				return tx.Schedule(ctx, incident.Summary{ID: 1}, map[store.TaskKind]time.Time{"card": at})
			}))
		}
		claim := func() store.Task {
			tasks, err := s.Claim(ctx, "one", "card", later, 1)
			require.NoError(t, err)
			require.Len(t, tasks, 1)
			return tasks[0]
		}
		announced := func(task store.Task, receipt string, done bool) []time.Time {
			again, err := s.Announced(ctx, task, receipt, done)
			require.NoError(t, err)
			return again
		}
		receipt := func(task store.Task) string {
			_, kept, err := s.ToAnnounce(ctx, task, 0)
			require.NoError(t, err)
			return kept
		}

		wish(noon)
		replaced := claim()
		holder, err := s.Seize(ctx, "two", replaced)
		require.NoError(t, err)
		announced(replaced, "stale", true)
		require.Empty(t, receipt(holder))
		announced(holder, "half", false)
		require.Equal(t, "half", receipt(holder))

		wish(later)
		require.Equal(t, []time.Time{later}, announced(holder, "", true))
		next := claim()
		require.Zero(t, next.Interruptions, "the next card is not in doubt")
		require.Equal(t, "half", receipt(next))
		require.Empty(t, announced(next, "whole", true))
		due, running, err := s.Outlook(ctx, []string{"card"})
		require.NoError(t, err)
		require.True(t, due.IsZero() && !running)
	})

	t.Run("data from a newer version is refused", func(t *testing.T) {
		options := backend(t)
		newer, err := store.Open(t.Context(), options)
		require.NoError(t, err)
		require.NoError(t, byHand(t, newer, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, TRUE)`))
		require.NoError(t, newer.Close())
		_, err = store.Open(t.Context(), options)
		require.ErrorContains(t, err, "format 999, from a newer Agent 99")
	})

	t.Run("it can be inspected while open", func(t *testing.T) {
		summary, err := store.Inspect(t.Context(), options)
		require.NoError(t, err)
		require.Contains(t, summary, "incidents: 3")
	})
}

func TestASecondProcessIsRefusedOnSQLite(t *testing.T) {
	options := storetest.SQLite(t)
	storetest.Open(t, options)
	_, err := store.Open(t.Context(), options)
	require.ErrorContains(t, err, "another agent99 is using")
}

func TestBackupAndRestore(t *testing.T) {
	live, backup := store.Options{DataDir: filepath.Join(t.TempDir(), "a folder?#%")}, filepath.Join(t.TempDir(), "backup.db")
	s := storetest.Open(t, live)
	add(t, s, "kept", incident.Verify)
	_, err := store.Backup(t.Context(), live.DataDir, backup)
	require.NoError(t, err)
	_, err = store.Backup(t.Context(), live.DataDir, backup)
	require.ErrorContains(t, err, "exists already")
	_, err = store.Restore(t.Context(), live.DataDir, backup)
	require.ErrorContains(t, err, "another agent99 is using")

	fresh, junk := storetest.SQLite(t), filepath.Join(t.TempDir(), "junk")
	require.NoError(t, os.WriteFile(junk, []byte("not a database at all"), 0o600))
	_, err = store.Restore(t.Context(), fresh.DataDir, junk)
	require.ErrorContains(t, err, "not a database of Agent 99")
	_, err = store.Restore(t.Context(), fresh.DataDir, backup)
	require.NoError(t, err)

	restored := storetest.Open(t, fresh)
	inc, err := restored.Incident(t.Context(), 1, 0)
	require.NoError(t, err)
	require.Equal(t, "kept", inc.Title)
	require.Equal(t, s.Installation(), restored.Installation())
}
