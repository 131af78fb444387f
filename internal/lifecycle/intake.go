package lifecycle

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
)

// maxSkew is how far ahead of ours a sender's clock may run before its times are set aside.
const maxSkew = 5 * time.Minute

// ErrBusy means that nothing was stored, and the sender should try again.
var ErrBusy = errors.New("too many webhooks at once; try again")

// Ingest files alerts into incidents, and returns the incidents they belong to. It returns only
// after the commit, and stores all of the alerts or none.
func (e *Engine) Ingest(ctx context.Context, alerts []alert.Alert) ([]incident.ID, error) {
	select {
	case e.webhooks <- struct{}{}:
		defer func() { <-e.webhooks }()
	default:
		return nil, ErrBusy
	}
	now := e.Clock.Now()
	places := map[string][]alert.Alert{}
	for _, a := range alerts {
		if a.StartsAt.After(now.Add(maxSkew)) {
			a.StartsAt = time.Time{}
		}
		place := alert.Place(a.Environment)
		places[place] = append(places[place], a)
	}
	graphs := e.graphsOf(ctx, places)

	// Webhooks of one environment wait for each other, and must not hold every connection while they do.
	select {
	case e.storing <- struct{}{}:
		defer func() { <-e.storing }()
	case <-ctx.Done():
		return nil, ErrBusy
	}
	var changes []*filing
	err := e.Store.Write(ctx, func(tx *store.Tx) error {
		// Sorted, so that two replicas take the same locks in the same order.
		for _, place := range slices.Sorted(maps.Keys(places)) {
			in := &intake{engine: e, tx: tx, place: place, now: now, filings: map[incident.ID]*filing{}}
			if err := in.run(ctx, places[place], graphs[place]); err != nil {
				return err
			}
			changes = slices.AppendSeq(changes, maps.Values(in.filings))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	ids := []incident.ID{}
	for _, f := range changes {
		f.committed(ctx)
		if f.addressed && f.MergedInto == 0 {
			ids = append(ids, f.ID)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

func (e *Engine) graphsOf(ctx context.Context, places map[string][]alert.Alert) map[string]incident.Graph {
	ctx, cancel := context.WithTimeout(ctx, graphWait)
	defer cancel()
	graphs := map[string]incident.Graph{}
	for place, alerts := range places {
		if ctx.Err() == nil && slices.ContainsFunc(alerts, func(a alert.Alert) bool { return a.Status == alert.Firing }) {
			graphs[place] = e.graphs.get(ctx, alerts[0].Environment)
		}
	}
	return graphs
}

// intake files one environment's share of a batch, under that environment's lock.
type intake struct {
	engine  *Engine
	tx      *store.Tx
	place   string
	now     time.Time
	filings map[incident.ID]*filing
	grouper *incident.Grouper
	// previous holds the closed incident of each alert that fires again.
	previous map[string]incident.ID
}

func (in *intake) run(ctx context.Context, alerts []alert.Alert, graph incident.Graph) error {
	if err := lockIntake(ctx, in.tx, in.place); err != nil {
		return err
	}
	fresh, err := in.applyKnown(ctx, alerts)
	if err != nil {
		return err
	}
	if len(fresh) > 0 {
		if err := in.group(ctx, fresh, graph); err != nil {
			return err
		}
	}
	for _, f := range in.filings {
		if err := f.close(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (in *intake) load(ctx context.Context, id incident.ID) (*filing, error) {
	if in.filings[id] == nil {
		r, err := in.tx.LockIncident(ctx, id)
		if err != nil {
			return nil, err
		}
		in.filings[id] = &filing{change: in.engine.begin(in.tx, r)}
	}
	return in.filings[id], nil
}

// applyKnown deals with repeats and resolves, and returns the firing alerts that need an incident.
// A resolve of an alert that never fired here is dropped.
func (in *intake) applyKnown(ctx context.Context, alerts []alert.Alert) ([]alert.Alert, error) {
	identities := make([]string, len(alerts))
	for i, a := range alerts {
		identities[i] = a.Identity()
	}
	sightings, err := in.tx.Sightings(ctx, identities)
	if err != nil {
		return nil, err
	}
	var fresh []alert.Alert
	in.previous = map[string]incident.ID{}
	for i, a := range alerts {
		if _, duplicate := in.previous[identities[i]]; duplicate {
			continue
		}
		s, dated := sightings[identities[i]], a
		if a.StartsAt.IsZero() {
			dated.StartsAt = in.now
		}
		if s == nil {
			if a.Status == alert.Firing {
				fresh, in.previous[identities[i]] = append(fresh, dated), 0
			}
			continue
		}
		f, err := in.load(ctx, s.Incident)
		if err != nil {
			return nil, err
		}
		meaning := f.Interpret(s.Member, a, in.now)
		if meaning == incident.Recurrence {
			fresh, in.previous[identities[i]] = append(fresh, dated), s.Incident
		}
		if err := f.apply(ctx, s, dated, meaning); err != nil {
			return nil, err
		}
	}
	return fresh, nil
}

func (in *intake) group(ctx context.Context, fresh []alert.Alert, graph incident.Graph) error {
	window := in.engine.Config.Grouping.Window
	grouper := incident.NewGrouper(graph, window)
	in.grouper = grouper
	byStart := func(a, b alert.Alert) int { return a.StartsAt.Compare(b.StartsAt) }
	anchors, err := in.tx.Anchors(ctx, in.place, grouper.Wants(fresh),
		slices.MinFunc(fresh, byStart).StartsAt.Add(-in.engine.Config.reach()), slices.MaxFunc(fresh, byStart).StartsAt.Add(window))
	if err != nil {
		return err
	}
	for _, anchor := range anchors {
		if _, err := in.load(ctx, anchor.Incident); err != nil {
			return err
		}
	}
	grouper.Load(anchors)

	takes := func(id incident.ID, a alert.Alert, near bool) bool {
		switch f, previous := in.filings[id], in.previous[a.Identity()]; {
		case !near: // One service gets one proposal at a time, however late its next alert.
			return !f.State.Ended()
		case previous != 0:
			return previous != id && f.ClosedAt.IsZero()
		default:
			return f.Takes(a)
		}
	}
	for _, a := range grouper.Order(fresh, takes) {
		f, reason, err := in.choose(ctx, a, grouper.Links(a, takes))
		if err != nil {
			return err
		}
		if before := in.previous[a.Identity()]; before != 0 && f.RecurrenceOf == 0 && before < f.ID {
			f.RecurrenceOf = before
		}
		f.join(a, reason)
		grouper.Place(a, f.ID)
	}
	return in.tx.SaveAnchors(ctx, in.place, grouper.Moved(), in.now)
}

// choose returns the incident that a joins, and why. An alert on something that several undecided
// incidents depend on shows them to be one, so they are merged into the oldest.
func (in *intake) choose(ctx context.Context, a alert.Alert, links []incident.Link) (*filing, string, error) {
	if len(links) == 0 {
		r, err := in.tx.NewIncident(ctx, incident.Open(a, in.now))
		if err != nil {
			return nil, "", err
		}
		in.filings[r.ID] = &filing{change: in.engine.begin(in.tx, r)}
		return in.filings[r.ID], "it opened the incident", nil
	}
	explained := slices.DeleteFunc(slices.Clone(links), func(l incident.Link) bool {
		return !l.Explains || !in.filings[l.Incident].Mergeable()
	})
	if len(explained) < 2 {
		return in.filings[links[0].Incident], links[0].Reason, nil
	}
	slices.SortFunc(explained, func(a, b incident.Link) int { return int(a.Incident - b.Incident) })
	oldest := in.filings[explained[0].Incident]
	for _, l := range explained[1:] {
		if err := oldest.absorb(ctx, in.filings[l.Incident], "both depend on "+a.Service+", which is alerting too"); err != nil {
			return nil, "", err
		}
		in.grouper.Merge(l.Incident, oldest.ID)
	}
	return oldest, explained[0].Reason, nil
}
