package store

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/incident"
)

// Filter selects a page of incidents. Its zero fields select everything.
type Filter struct {
	State    incident.State
	Severity alert.Severity
	// Open keeps incidents that still take alerts, and NeedsPerson those that wait for someone.
	Open, NeedsPerson bool
	// Search keeps incidents whose id, title, environment, services or lead hold all of its words.
	Search        string
	Offset, Limit int
}

const (
	maxSearchWords = 8
	listOrder      = ` ORDER BY needs_person DESC, id DESC`
)

var likeEscaper = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`)

func (f Filter) where() conditions {
	var where conditions
	where.add(f.State != "", "state = $%d", string(f.State))
	where.add(f.Severity != "", "severity = $%d", string(f.Severity))
	where.add(f.NeedsPerson, "needs_person = $%d", true)
	where.add(f.Open, "closed_at IS NULL AND $%d", true)
	words := strings.Fields(strings.ToLower(f.Search))
	for _, word := range words[:min(len(words), maxSearchWords)] {
		where.add(true, `search LIKE $%d ESCAPE '\'`, "%"+likeEscaper.Replace(word)+"%")
	}
	return where
}

// Incidents returns a page, with those that need a person first and then the newest, and how many match in all.
func (s *Store) Incidents(ctx context.Context, f Filter) (page []incident.Summary, total int, err error) {
	return s.Browse(ctx, f, math.MaxInt32)
}

// Browse is Incidents with a total that stops at atMost, which is quicker when very many match.
func (s *Store) Browse(ctx context.Context, f Filter, atMost int) (page []incident.Summary, total int, err error) {
	where := f.where()
	page, err = list(ctx, s.queries, encoded[incident.Summary], fmt.Sprintf(
		`SELECT summary FROM incidents WHERE id IN (SELECT id FROM incidents WHERE %s%s LIMIT %d OFFSET %d)%s`,
		where, listOrder, f.Limit, f.Offset, listOrder), where.args...)
	if err != nil {
		return nil, 0, err
	}
	if len(page) < f.Limit && (len(page) > 0 || f.Offset == 0) { // The last page tells the total.
		return page, f.Offset + len(page), nil
	}
	// Counting goes on from where the page ended, so that a search reads the index only once.
	seen := 0
	if n := len(page); n > 0 && !page[n-1].NeedsPerson() {
		seen = f.Offset + n
		where.add(true, "needs_person = FALSE AND id < $%d", int64(page[n-1].ID))
	}
	rest, err := s.countIncidents(ctx, where, max(atMost-seen, 0))
	return page, seen + rest, err
}

// Waiting counts the incidents that need a person.
func (s *Store) Waiting(ctx context.Context) (int, error) {
	return s.countIncidents(ctx, Filter{NeedsPerson: true}.where(), math.MaxInt32)
}

func (s *Store) countIncidents(ctx context.Context, where conditions, atMost int) (int, error) {
	return scalar[int](ctx, s.queries, fmt.Sprintf(`SELECT count(*) FROM (SELECT 1 FROM incidents WHERE %s LIMIT %d) matching`, where, atMost), where.args...)
}
