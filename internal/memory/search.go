package memory

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/agent99/agent99/internal/incident"
)

const (
	// A few words share little with a whole episode, so a search takes far weaker matches than a brief.
	minSearchSimilarity = 0.1
	maxSearchResults    = 50
	// Causes and notes are in no vector, so a search reads those of the newest episodes. One matches
	// if it holds minWordShare of the words.
	searchedAccounts, minWordShare = 1000, 0.5
)

// Search returns up to n episodes, at most 50, that match some words by their symptoms, or by their
// title, cause, fix and note. The best come first.
func (m *Memory) Search(ctx context.Context, text string, n int) ([]Match, error) {
	text = clip(text, maxText)
	words := textFeatures(text)
	if !m.enabled || n <= 0 || len(words) == 0 {
		return []Match{}, nil
	}
	similar, err := m.recall(ctx, text, words, minSearchSimilarity, 2*maxSearchResults)
	if err != nil {
		return nil, err
	}
	newest, _, err := m.backend.Episodes(ctx, 0, searchedAccounts)
	if err != nil {
		return nil, fmt.Errorf("search episodes: %w", err)
	}
	found := map[incident.ID]Match{}
	for _, p := range similar {
		found[p.Incident] = p.Match
	}
	for _, e := range newest {
		if share := e.shareOf(words); e.Recallable() && share >= max(minWordShare, found[e.Incident].Similarity) {
			found[e.Incident] = Match{e, share}
		}
	}
	matches := slices.SortedFunc(maps.Values(found), bestFirst)
	return matches[:min(n, maxSearchResults, len(matches))], nil
}

// shareOf is the share of the words that are in the account of an episode.
func (e Episode) shareOf(words features) float64 {
	account, held := textFeatures(e.Title+" "+e.Gist()+" "+e.Note), 0.0
	for word := range words {
		if account[word] > 0 {
			held++
		}
	}
	return held / float64(len(words))
}
