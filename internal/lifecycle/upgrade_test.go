package lifecycle_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/store/storetest"
)

var record = flag.String("record", "", "write the fixtures of the current format under this name, such as format-4")

// The fixture has one incident on each of these services, in this order.
var stages = []string{"done", "recovered", "escalated", "verifying", "parked", "approved", "begun", "ran", "investigating"}

// A fixture is a database copied while a process was at work on it, and the incidents as that process
// showed them. Old ones are never changed: they are what later migrations must pass.
type fixtures struct {
	backend storetest.Backend
	suffix  string
	dump    func(h *harness) []byte
	load    func(h *harness, dump []byte)
}

func TestStoredDataOpensWholeAndFinishes(t *testing.T) {
	fixtures{
		backend: storetest.SQLite, suffix: ".sqlite",
		dump: func(h *harness) []byte {
			path := filepath.Join(h.TempDir(), "copy")
			_, err := store.Backup(h.Context(), h.config.DataDir, path)
			require.NoError(h, err)
			dump, err := os.ReadFile(path)
			require.NoError(h, err)
			return dump
		},
		load: func(h *harness, dump []byte) {
			require.NoError(h, os.WriteFile(filepath.Join(h.config.DataDir, store.FileName), dump, 0o600))
		},
	}.run(t)
}

func (f fixtures) run(t *testing.T) {
	if *record != "" {
		f.write(newHarness(t, f.backend), filepath.Join("testdata", *record+f.suffix))
	}
	paths, err := filepath.Glob("testdata/*" + f.suffix + ".gz")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { f.finish(newHarness(t, f.backend), strings.TrimSuffix(path, ".gz")) })
	}
}

func (f fixtures) write(h *harness, path string) {
	h.board.fail(errors.New("503"))
	h.fix(h.park("done"))
	h.send(h.resolved(h.park("recovered").Alerts[0].Alert))
	require.NoError(h, h.decide(h.park("escalated"), bob, false))
	require.NoError(h, h.decide(h.park("verifying"), alice, true))
	h.pass(45 * time.Second)
	parked, approved, begun, ran := h.park("parked"), h.park("approved"), h.park("begun"), h.park("ran")
	_, err := h.app().Engine.Ask(h.Context(), parked.ID, incident.Question{Text: "evidence 1", By: bob}, nil)
	require.NoError(h, err)
	require.NoError(h, h.submit(parked.ID, "evidence 1", "undelivered"))
	h.pass(0)
	h.enqueue(parked, why)

	reached, copied := make(chan struct{}), make(chan struct{})
	defer close(copied)
	hang := func() error {
		reached <- struct{}{}
		<-copied
		return errCut
	}
	for steps, inc := range []*incident.Incident{approved, begun, ran} {
		h.shop.Restart = func(ctx context.Context, begin begin, effect func()) error {
			if steps > 0 && begin(ctx) == nil && steps > 1 {
				effect()
			}
			return hang()
		}
		require.NoError(h, h.decide(inc, alice, true))
		<-reached
	}
	h.shop.Break("investigating", false)
	h.shop.Down = func(context.Context) error { return hang() }
	_, err = h.app().Engine.Ingest(h.Context(), []alert.Alert{h.firing("investigating")})
	require.NoError(h, err)
	<-reached

	shown, err := json.Marshal(show(h, h.app().Store))
	require.NoError(h, err)
	for name, content := range map[string][]byte{path + ".gz": f.dump(h), path + ".json.gz": shown} {
		var packed bytes.Buffer
		zip := gzip.NewWriter(&packed)
		_, err := zip.Write(content)
		require.NoError(h, errors.Join(err, zip.Close(), os.WriteFile(name, packed.Bytes(), 0o644)))
	}
}

// show returns all that people can read of the fixture, as generic JSON.
func show(h *harness, s *store.Store) (generic any) {
	episodes, _, err := s.Episodes(h.Context(), 0, 100)
	require.NoError(h, err)
	all := []any{episodes}
	for i := range stages {
		id := incident.ID(i + 1)
		inc, err1 := s.Incident(h.Context(), id, 10)
		events, err2 := s.Events(h.Context(), id, 0, 100)
		exchanges, err3 := s.Exchanges(h.Context(), id)
		data, err4 := s.Telemetry(h.Context(), id)
		require.NoError(h, errors.Join(err1, err2, err3, err4))
		all = append(all, inc, events, exchanges, data)
	}
	text, err := json.Marshal(all)
	require.NoError(h, errors.Join(err, json.Unmarshal(text, &generic)))
	return generic
}

func unpack(h *harness, path string) []byte {
	packed, err := os.ReadFile(path)
	require.NoError(h, err)
	zip, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(h, err)
	content, err := io.ReadAll(zip)
	require.NoError(h, err)
	return content
}

// requireKept allows now to have gained fields, and nothing else.
func requireKept(h *harness, then, now any) {
	switch then := then.(type) {
	case map[string]any:
		require.IsType(h, then, now)
		for key, value := range then {
			requireKept(h, value, now.(map[string]any)[key])
		}
	case []any:
		require.Len(h, now, len(then))
		for i, value := range then {
			requireKept(h, value, now.([]any)[i])
		}
	default:
		require.Equal(h, then, now)
	}
}

func (f fixtures) finish(h *harness, path string) {
	f.load(h, unpack(h, path+".gz"))
	s, err := store.Open(h.Context(), store.Options{DataDir: h.config.DataDir, DatabaseURL: string(h.config.DatabaseURL)})
	require.NoError(h, err)
	var then any
	require.NoError(h, json.Unmarshal(unpack(h, path+".json.gz"), &then))
	requireKept(h, then, show(h, s))
	latest, err := s.Incident(h.Context(), incident.ID(len(stages)), 0)
	require.NoError(h, errors.Join(err, s.Close()))

	// The world is put back as it was: two services had been restarted and not yet verified.
	h.clock.Set(latest.OpenedAt.Add(-45 * time.Second))
	h.shop.Break("verifying", false)
	h.shop.Mend("verifying")
	h.clock.Set(latest.OpenedAt)
	for _, service := range stages[4:] {
		h.shop.Break(service, false)
	}
	h.shop.Mend("ran")

	h.pass(0)
	h.fix(h.get(5))
	h.fix(h.get(9))
	for i, service := range stages {
		want := map[string]incident.Outcome{"recovered": incident.SelfHealed, "escalated": incident.Rejected}[service]
		require.Equal(h, cmp.Or(want, incident.Verified), h.get(incident.ID(i+1)).Outcome, service)
		require.Equal(h, min(i/3, 1), h.shop.Restarts(service), service)
	}
	depth, err := h.app().Engine.OutboxDepth(h.Context())
	require.NoError(h, err)
	require.Zero(h, depth)
	if !strings.Contains(path, "format-3") { // It kept a follow-up only once that was answered.
		require.Len(h, h.exchanges(5), 3)
		require.Equal(h, []string{"undelivered"}, h.board.replied)
	}
}
