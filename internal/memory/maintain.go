package memory

import (
	"context"
	"fmt"
	"time"
)

const (
	// Batches are this small because self-hosted embedding servers commonly refuse more.
	batchSize = 32
	// A call of Maintain starts no new batch after maintainFor, and gives one up after batchTimeout.
	maintainFor  = time.Second
	batchTimeout = 30 * time.Second
)

// Maintain embeds episodes that have no vector from the configured embedder, for about a second.
// With nothing to do it makes one indexed query. Replicas may run it at the same time.
// Its first call also loads the index, so that the first brief does not wait for that.
func (m *Memory) Maintain(ctx context.Context) error {
	if m.enabled && !m.warm.Load() {
		if _, err := m.index.Nearest(ctx, Vector{}, 0, 1); err != nil {
			return fmt.Errorf("load the index of episodes: %w", err)
		}
		m.warm.Store(true)
	}
	for start := time.Now(); m.enabled && time.Since(start) < maintainFor; {
		batch, err := m.backend.EpisodesToEmbed(ctx, m.embedder, batchSize)
		if err == nil && len(batch) > 0 {
			err = m.embed(ctx, batch)
		}
		if err != nil {
			return fmt.Errorf("embed episodes: %w", err)
		}
		if len(batch) < batchSize {
			break
		}
	}
	return nil
}

func (m *Memory) embed(ctx context.Context, batch []Pending) error {
	embeddings, err := m.embeddings(ctx, batch)
	if err != nil {
		return err
	}
	for i, p := range batch {
		p.Embedding = Embedding{m.embedder, embeddings[i].vector()}
		if err := m.backend.SetEmbeddingIfUnchanged(ctx, p); err != nil {
			return err
		}
	}
	m.log.DebugContext(ctx, "embedded episodes", "count", len(batch), "embedder", m.embedder)
	return nil
}

func (m *Memory) embeddings(ctx context.Context, batch []Pending) ([]features, error) {
	embeddings := make([]features, len(batch))
	if m.remote == nil {
		for i, p := range batch {
			embeddings[i] = p.Symptoms.features()
		}
		return embeddings, nil
	}
	texts := make([]string, len(batch))
	for i, p := range batch {
		texts[i] = p.Symptoms.text()
	}
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	dense, err := m.remote.Embed(ctx, texts)
	for i, values := range dense {
		embeddings[i] = denseFeatures(values)
	}
	return embeddings, err
}
