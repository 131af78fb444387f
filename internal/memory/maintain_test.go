package memory_test

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/memory"
)

// watched is a backend that counts the searches of its index.
type watched struct {
	memory.Backend
	searches int
}

func (w *watched) EpisodeIndex(string) memory.Index { return w }

func (w *watched) Nearest(context.Context, memory.Vector, int, int) ([]memory.Neighbour, error) {
	w.searches++
	return nil, nil
}

func TestMaintainLoadsTheIndexOnceBeforeAnyRecall(t *testing.T) {
	backend := &watched{Backend: setup(t).store}
	m, err := memory.New(memory.DefaultConfig(), backend, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, m.Maintain(t.Context()))
		require.Equal(t, 1, backend.searches)
	}
}
