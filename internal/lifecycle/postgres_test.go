//go:build real

package lifecycle_test

import (
	"bytes"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/store/storetest"
	"github.com/agent99/agent99/test/programs"
)

func TestRealOnPostgres(t *testing.T) { runSuite(t, storetest.Postgres(t)) }

func TestRealReplicasMayNotEachGenerateTheirTokens(t *testing.T) {
	h := newHarness(t, storetest.Postgres(t))
	h.config.WebhookToken = ""
	h.app()
	h.config.DataDir = t.TempDir()
	_, err := app.Start(t.Context(), app.Options{Config: h.config})
	require.ErrorContains(t, err, "the same on every replica")
}

func TestRealStoredDataOpensWholeAndFinishesOnPostgres(t *testing.T) {
	fixtures{
		backend: storetest.Postgres(t), suffix: ".postgres",
		dump: func(h *harness) []byte {
			dump, err := exec.Command(programs.Find(h, "pg_dump"), "--no-owner", string(h.config.DatabaseURL)).Output()
			require.NoError(h, err)
			return dump
		},
		load: func(h *harness, dump []byte) {
			psql := exec.Command(programs.Find(h, "psql"), "--quiet", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file=-", string(h.config.DatabaseURL))
			psql.Stdin = bytes.NewReader(dump)
			out, err := psql.CombinedOutput()
			require.NoError(h, err, string(out))
		},
	}.run(t)
}
