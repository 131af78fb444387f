package store_test

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/memory"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/store/storetest"
)

const testEmbedder = "test/1"

func episodeAt(id incident.ID, v memory.Vector) memory.Episode {
	return memory.Episode{
		Incident: id, Cause: brief.Crash, Outcome: incident.Expired,
		Symptoms:  memory.Symptoms{Alerts: []memory.Sign{{Service: "cart", Name: "Down"}}},
		Embedding: memory.Embedding{Embedder: testEmbedder, Vector: v},
	}
}

// flipped returns v with up to n random bits changed.
func flipped(r *rand.Rand, v memory.Vector, n int) memory.Vector {
	for range n {
		bit := r.IntN(memory.Bits)
		v[bit/8] ^= 1 << (bit % 8)
	}
	return v
}

func saveEpisodes(t testing.TB, s *store.Store, episodes ...memory.Episode) {
	t.Helper()
	require.NoError(t, s.Write(t.Context(), func(tx *store.Tx) error {
		for _, e := range episodes {
			if err := tx.SaveEpisode(t.Context(), e); err != nil {
				return err
			}
		}
		return nil
	}))
}

func forgetEpisode(t testing.TB, s *store.Store, id incident.ID) (found bool) {
	t.Helper()
	require.NoError(t, s.Write(t.Context(), func(tx *store.Tx) (err error) {
		found, err = tx.ForgetEpisode(t.Context(), id)
		return err
	}))
	return found
}

func nearestIDs(t testing.TB, index memory.Index, to memory.Vector, radius, n int) []incident.ID {
	t.Helper()
	found, err := index.Nearest(t.Context(), to, radius, n)
	require.NoError(t, err)
	ids := []incident.ID{}
	for _, neighbour := range found {
		ids = append(ids, neighbour.Incident)
	}
	return ids
}

// trulyNearest is what an index must return.
func trulyNearest(episodes []memory.Episode, to memory.Vector, radius, n int) []incident.ID {
	var near []memory.Neighbour
	for _, e := range episodes {
		if distance := to.Distance(&e.Embedding.Vector); distance <= radius {
			near = append(near, memory.Neighbour{Episode: e, Distance: distance})
		}
	}
	slices.SortFunc(near, func(a, b memory.Neighbour) int {
		return cmp.Or(cmp.Compare(a.Distance, b.Distance), cmp.Compare(b.Incident, a.Incident))
	})
	ids := []incident.ID{}
	for _, neighbour := range near[:min(len(near), n)] {
		ids = append(ids, neighbour.Incident)
	}
	return ids
}

func TestEpisodesOnSQLite(t *testing.T) { testEpisodes(t, storetest.SQLite) }

func testEpisodes(t *testing.T, backend storetest.Backend) {
	var origin memory.Vector
	setup := func(t *testing.T) (*store.Store, memory.Index, *rand.Rand) {
		s := storetest.Open(t, backend(t))
		return s, s.EpisodeIndex(testEmbedder), rand.New(rand.NewPCG(1, 2))
	}

	t.Run("saving again replaces the episode and its vector", func(t *testing.T) {
		s, index, r := setup(t)
		saveEpisodes(t, s, episodeAt(1, origin), episodeAt(2, origin))
		require.Equal(t, []incident.ID{2, 1}, nearestIDs(t, index, origin, 0, 3))
		again := episodeAt(1, flipped(r, origin, 50))
		again.Note = "a NUL \x00 and a quote ' stay text"
		saveEpisodes(t, s, again)
		require.Equal(t, []incident.ID{2}, nearestIDs(t, index, origin, 0, 3))
		require.Equal(t, []incident.ID{1}, nearestIDs(t, index, again.Embedding.Vector, 0, 3))

		page, total, err := s.Episodes(t.Context(), 1, 10)
		require.NoError(t, err)
		again.Embedding = memory.Embedding{}
		require.Equal(t, []memory.Episode{again}, page)
		require.Equal(t, 2, total)
	})

	t.Run("a forgotten episode stays forgotten", func(t *testing.T) {
		s, index, _ := setup(t)
		saveEpisodes(t, s, episodeAt(1, origin))
		require.True(t, forgetEpisode(t, s, 1))
		require.False(t, forgetEpisode(t, s, 1))
		require.False(t, forgetEpisode(t, s, 2))
		saveEpisodes(t, s, episodeAt(1, origin))

		require.Empty(t, nearestIDs(t, index, origin, memory.Bits, 3))
		page, total, err := s.Episodes(t.Context(), 0, 10)
		require.NoError(t, err)
		require.Empty(t, page)
		require.Zero(t, total)
		pending, err := s.EpisodesToEmbed(t.Context(), "other", 10)
		require.NoError(t, err)
		require.Empty(t, pending)
	})

	t.Run("a rolled back episode is not recalled", func(t *testing.T) {
		s, index, _ := setup(t)
		require.ErrorIs(t, s.Write(t.Context(), func(tx *store.Tx) error {
			return cmp.Or(tx.SaveEpisode(t.Context(), episodeAt(1, origin)), incident.ErrConflict)
		}), incident.ErrConflict)
		require.Empty(t, nearestIDs(t, index, origin, memory.Bits, 3))
	})

	t.Run("embedders never mix, and a late embedding is dropped", func(t *testing.T) {
		s, index, _ := setup(t)
		bare, later, merged := episodeAt(2, origin), episodeAt(3, origin), episodeAt(4, origin)
		bare.Embedding, later.Embedding.Embedder, merged.Outcome = memory.Embedding{}, "z", incident.Merged
		saveEpisodes(t, s, episodeAt(1, origin), bare, later, merged)
		require.Equal(t, []incident.ID{1}, nearestIDs(t, index, origin, memory.Bits, 9))

		pending, err := s.EpisodesToEmbed(t.Context(), "u", 10)
		require.NoError(t, err)
		require.Len(t, pending, 3)
		saveEpisodes(t, s, bare)
		forgetEpisode(t, s, 3)
		for _, p := range pending {
			p.Embedding.Embedder = "u"
			require.NoError(t, s.SetEmbeddingIfUnchanged(t.Context(), p))
		}
		require.Equal(t, []incident.ID{1}, nearestIDs(t, s.EpisodeIndex("u"), origin, memory.Bits, 9))
		require.Empty(t, nearestIDs(t, index, origin, memory.Bits, 9))
	})

	t.Run("concurrent saves of one vector are all recalled", func(t *testing.T) {
		s, index, _ := setup(t)
		var group errgroup.Group
		for id := range incident.ID(16) {
			group.Go(func() error {
				err := s.Write(t.Context(), func(tx *store.Tx) error { return tx.SaveEpisode(t.Context(), episodeAt(id+1, origin)) })
				_, recallErr := index.Nearest(t.Context(), origin, 0, 3)
				return errors.Join(err, recallErr)
			})
		}
		require.NoError(t, group.Wait())
		require.Len(t, nearestIDs(t, index, origin, 0, 20), 16)
	})

	t.Run("many forgotten neighbours do not hide a farther episode", func(t *testing.T) {
		s, index, r := setup(t)
		episodes := []memory.Episode{episodeAt(1, flipped(r, origin, 100))}
		for id := range incident.ID(150) {
			episodes = append(episodes, episodeAt(id+2, flipped(r, origin, 20)))
		}
		saveEpisodes(t, s, episodes...)
		for _, e := range episodes[1:] {
			forgetEpisode(t, s, e.Incident)
		}
		require.Equal(t, []incident.ID{1}, nearestIDs(t, index, origin, 150, 3))
	})

	t.Run("recall equals a full sort, with ties and many identical vectors", func(t *testing.T) {
		s, index, r := setup(t)
		faults := make([]memory.Vector, 20)
		for i := range faults {
			faults[i] = flipped(r, origin, 200)
		}
		var episodes []memory.Episode
		for id := range incident.ID(1500) {
			episodes = append(episodes, episodeAt(id+1, flipped(r, faults[r.IntN(len(faults))], []int{0, 3, 30, 60}[r.IntN(4)])))
		}
		saveEpisodes(t, s, episodes...)
		for range 200 {
			to, radius, n := flipped(r, faults[r.IntN(len(faults))], r.IntN(40)), r.IntN(190), 1+r.IntN(30)
			require.Equal(t, trulyNearest(episodes, to, radius, n), nearestIDs(t, index, to, radius, n))
		}
	})
}
