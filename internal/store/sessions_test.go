package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/store/storetest"
)

func TestSessionsExpire(t *testing.T) {
	s := storetest.Open(t, storetest.SQLite(t))
	require.NoError(t, s.SaveSession(t.Context(), "live", "body", time.Hour))
	require.NoError(t, s.SaveSession(t.Context(), "expired", "body", -time.Second))
	for digest, want := range map[string]string{"live": "body", "expired": "", "unknown": ""} {
		body, err := s.Session(t.Context(), digest)
		require.NoError(t, err)
		require.Equal(t, want, body, digest)
	}
}
