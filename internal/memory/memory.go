// Package memory keeps an episode of every ended incident, recalls the similar ones, and lets what
// came of them inform a new brief.
package memory

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agent99/agent99/internal/memory/openai"
)

// Backend is where episodes are kept.
type Backend interface {
	EpisodeIndex(embedder string) Index
	// Episodes returns one page, newest first.
	Episodes(ctx context.Context, offset, limit int) (page []Episode, total int, err error)
	EpisodesToEmbed(ctx context.Context, embedder string, limit int) ([]Pending, error)
	SetEmbeddingIfUnchanged(ctx context.Context, p Pending) error
}

// Index searches the vectors of one embedder.
type Index interface {
	// Nearest returns up to n episodes within radius, nearest first, and among equals newest first.
	Nearest(ctx context.Context, to Vector, radius, n int) ([]Neighbour, error)
}

// Neighbour is an episode that an Index found.
type Neighbour struct {
	Episode
	Distance int
}

// Pending is one revision of an episode that is still to be embedded.
type Pending struct {
	Episode
	Revision int64
}

// Match is a recalled episode.
type Match struct {
	Episode
	// Similarity runs from 0 to 1.
	Similarity float64 `json:"similarity"`
}

// String reads like "82% similar to INC-0007 (out of memory in cart, restart verified)".
func (m Match) String() string {
	return fmt.Sprintf("%.0f%% similar to %s (%s)", 100*m.Similarity, m.Incident, m.Gist())
}

// Memory is safe for concurrent use.
type Memory struct {
	enabled  bool
	embedder string
	// remote is nil with the local embedder.
	remote  *openai.Embedder
	backend Backend
	index   Index
	// warm is set once the index has loaded what it holds in memory.
	warm atomic.Bool
	log  *slog.Logger
}

// New reads nothing from the backend.
func New(c Config, backend Backend, log *slog.Logger) (*Memory, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	m := &Memory{enabled: c.Enabled, embedder: localEmbedder, backend: backend, log: log}
	if c.Embedder == OpenAI {
		m.remote = openai.New(c.BaseURL, c.Model, c.APIKey)
		// Two servers may give one name to different models. The URL is hashed as it can hold a password.
		m.embedder = fmt.Sprintf("%s/%s/%x", OpenAI, c.Model, axis(strings.TrimRight(c.BaseURL, "/")))
	}
	m.index = backend.EpisodeIndex(m.embedder)
	return m, nil
}

const (
	// vectorError is how far a vector's estimate may fall short of the true similarity: over two standard errors.
	vectorError = 0.12
	// embedTimeout is all that a brief will wait for a remote embedder.
	embedTimeout = 2 * time.Second
)

// recall returns up to n episodes at least floor similar to a query, given in each embedder's form.
func (m *Memory) recall(ctx context.Context, text string, local features, floor float64, n int) (precedents, error) {
	query := local
	if m.remote != nil {
		ctx, cancel := context.WithTimeout(ctx, embedTimeout)
		defer cancel()
		embeddings, err := m.remote.Embed(ctx, []string{text})
		if err != nil {
			return nil, err
		}
		query = denseFeatures(embeddings[0])
	}
	neighbours, err := m.index.Nearest(ctx, query.vector(), distanceAt(floor-vectorError), n)
	if err != nil {
		return nil, fmt.Errorf("recall episodes: %w", err)
	}
	found := make(precedents, 0, len(neighbours))
	for _, neighbour := range neighbours {
		overlap := local.cosine(neighbour.Symptoms.features())
		p := precedent{Match{neighbour.Episode, overlap}, overlap}
		if m.remote != nil {
			p.Similarity = similarityAt(neighbour.Distance)
		}
		if p.Similarity >= floor {
			found = append(found, p)
		}
	}
	slices.SortFunc(found, func(a, b precedent) int { return bestFirst(a.Match, b.Match) })
	return found, nil
}

func bestFirst(a, b Match) int {
	return cmp.Or(cmp.Compare(b.Similarity, a.Similarity), cmp.Compare(b.Incident, a.Incident))
}
