//go:build real

package store_test

import (
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/memory"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/store/storetest"
)

func TestRealEpisodesOnPostgres(t *testing.T) {
	backend := storetest.Postgres(t)
	testEpisodes(t, backend)

	t.Run("an ordinary role is told how to get pgvector, and works once it is there", func(t *testing.T) {
		options := backend(t)
		admin, err := pgx.Connect(t.Context(), options.DatabaseURL)
		require.NoError(t, err)
		defer admin.Close(t.Context())
		_, err = admin.Exec(t.Context(), `CREATE ROLE ordinary LOGIN; GRANT ALL ON SCHEMA public TO ordinary`)
		require.NoError(t, err)
		address, err := url.Parse(options.DatabaseURL)
		require.NoError(t, err)
		address.User = url.User("ordinary")
		options.DatabaseURL = address.String()

		_, err = store.Open(t.Context(), options)
		require.ErrorContains(t, err, "run CREATE EXTENSION vector in this database as a superuser")

		_, err = admin.Exec(t.Context(), `CREATE EXTENSION vector`)
		require.NoError(t, err)
		saveEpisodes(t, storetest.Open(t, options), episodeAt(1, memory.Vector{}))
		// A new connection has not loaded the extension when it first recalls.
		index := storetest.Open(t, options).EpisodeIndex(testEmbedder)
		require.Equal(t, []incident.ID{1}, nearestIDs(t, index, memory.Vector{}, 0, 3))
	})
}
