package memory_test

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/memory"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/store/storetest"
)

var now = time.Date(2026, 5, 4, 3, 0, 0, 0, time.UTC)

// today is the id of the incident being diagnosed.
const today incident.ID = 1_000_000

// rig is a memory on a real store.
type rig struct {
	*memory.Memory
	t     testing.TB
	store *store.Store
	last  incident.ID
}

func setup(t testing.TB) *rig {
	return newRig(t, storetest.Open(t, storetest.SQLite(t)), memory.DefaultConfig())
}

func newRig(t testing.TB, s *store.Store, c memory.Config) *rig {
	m, err := memory.New(c, s, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return &rig{Memory: m, t: t, store: s}
}

func (r *rig) save(incidents ...*incident.Incident) {
	require.NoError(r.t, r.store.Write(r.t.Context(), func(tx *store.Tx) error {
		for _, inc := range incidents {
			if err := tx.SaveEpisode(r.t.Context(), r.Episode(inc)); err != nil {
				return err
			}
		}
		return nil
	}))
}

// remember saves incidents under the next ids.
func (r *rig) remember(incidents ...*incident.Incident) {
	for _, inc := range incidents {
		r.last++
		inc.ID = r.last
	}
	r.save(incidents...)
}

func (r *rig) consult(f fault) memory.Advice {
	advice, err := r.Consult(r.t.Context(), today, f.brief, f.alerts, now)
	require.NoError(r.t, err)
	return advice
}

// fault is what the engine hands to memory.
type fault struct {
	brief  brief.Brief
	alerts []alert.Alert
}

func suspect(service string, cause brief.Cause, confidence float64) brief.Hypothesis {
	return brief.Hypothesis{Service: service, Cause: cause, Confidence: confidence, Statement: service + " fails."}
}

// seen is a fault that alerts on the first sign's service, and whose signs support every hypothesis.
func seen(signs []memory.Sign, hypotheses ...brief.Hypothesis) fault {
	if hypotheses == nil {
		hypotheses = []brief.Hypothesis{suspect(signs[0].Service, brief.Unknown, 0.5)}
	}
	b := brief.Brief{Hypotheses: hypotheses}
	for i, sign := range signs {
		id := fmt.Sprint("E", i+1)
		b.Evidence = append(b.Evidence, brief.Evidence{ID: id, Service: sign.Service, Symptom: sign.Name})
		for h := range hypotheses {
			hypotheses[h].Supporting = append(hypotheses[h].Supporting, id)
		}
	}
	return fault{brief.Enforce(b), []alert.Alert{{Name: "HighErrorRate", Service: signs[0].Service}}}
}

var (
	cartSigns = []memory.Sign{{Service: "checkout", Name: "errors up"}, {Service: "cart", Name: "errors up"}, {Service: "cart", Name: "memory up"}, {Service: "redis", Name: "latency up"}}
	mailSigns = []memory.Sign{{Service: "email", Name: "certificate refused"}, {Service: "smtp", Name: "traffic down"}}
)

func (f fault) ended(outcome incident.Outcome) *incident.Incident {
	inc := &incident.Incident{Summary: incident.Summary{EndedAt: now.Add(-time.Hour), Outcome: outcome}, Brief: &f.brief}
	for _, a := range f.alerts {
		inc.Alerts = append(inc.Alerts, incident.Member{Alert: a})
	}
	return inc
}

// restarted is f after a restart of its lead was proposed.
func (f fault) restarted(outcome incident.Outcome) *incident.Incident {
	inc := f.ended(outcome)
	inc.Proposal = &runbook.Proposal{Runbook: runbook.Restart, Service: f.brief.Hypotheses[0].Service}
	return inc
}

// blamed is f after a person recorded its cause.
func (f fault) blamed(service string, cause brief.Cause) *incident.Incident {
	return closed(f.ended(incident.NoRunbook), service, cause)
}

func closed(inc *incident.Incident, service string, cause brief.Cause) *incident.Incident {
	inc.Closure = &incident.Closure{Service: service, Cause: cause}
	return inc
}

func recalled(a memory.Advice) []string {
	var ids []string
	for _, r := range a.Brief.Memory {
		ids = append(ids, r.Incident)
	}
	return ids
}
