package lifecycle_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/store"
)

func (b *board) Reply(_ context.Context, r notify.Reply) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failing == nil {
		b.replied = append(b.replied, r.Place)
	}
	return b.failing
}

func (h *harness) submit(id incident.ID, text, place string) error {
	return h.app().Engine.Submit(h.Context(), id, incident.Question{Text: text, By: bob, Key: place}, notify.Address{Notifier: "board", Place: place})
}

var (
	why = store.FollowUp{Task: "ask", Exchange: incident.Exchange{Question: incident.Question{Kind: incident.FreeForm, Text: "why?", By: bob}}}
	// riddle fails each try, and holds up its queue until the clock moves.
	riddle = store.FollowUp{Task: "ask", Exchange: incident.Exchange{Question: incident.Question{Kind: "riddle", By: bob}}}
)

// enqueue stores a follow-up unchecked, with a task that is due in a second.
func (h *harness) enqueue(inc *incident.Incident, f store.FollowUp) {
	f.Identity = "queued"
	due := map[store.TaskKind]time.Time{f.Task: h.clock.Now().Add(time.Second)}
	require.NoError(h, h.app().Store.Write(h.Context(), func(tx *store.Tx) error {
		return errors.Join(tx.AddFollowUp(h.Context(), inc.ID, f), tx.Schedule(h.Context(), inc.Summary, due))
	}))
}

func (h *harness) exchanges(id incident.ID) []incident.Exchange {
	exchanges, err := h.app().Store.Exchanges(h.Context(), id)
	require.NoError(h, err)
	return exchanges
}

func init() {
	suite["answers wait for their notifier through a restart, and are delivered once, in order"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		h.board.fail(errors.New("503"))
		for _, place := range []string{"a", "b", "a", "c"} {
			require.NoError(t, h.submit(inc.ID, "evidence 1", place))
		}
		h.pass(0)
		require.Len(t, h.exchanges(inc.ID), 3)
		h.stop()
		h.board.fail(nil)
		h.pass(time.Minute)
		require.Equal(t, []string{"a", "b", "c"}, h.board.replied)
	}

	suite["an answer that is refused holds up no other"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		h.board.fail(notify.ErrRefused)
		require.NoError(t, h.submit(inc.ID, "why?", "deleted"))
		h.pass(0)
		h.board.fail(nil)
		require.NoError(t, h.submit(inc.ID, "why?", "next"))
		h.pass(0)
		require.Equal(t, []string{"next"}, h.board.replied)
	}

	suite["an invalid question is refused, and not queued"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		require.ErrorIs(t, h.submit(inc.ID, "evidence 9", "a"), incident.ErrInvalid)
		require.ErrorIs(t, h.submit(inc.ID, " ", "b"), incident.ErrInvalid)
		require.ErrorIs(t, h.submit(inc.ID+1, "why?", "c"), incident.ErrNotFound)
		h.pass(time.Minute)
		require.Empty(t, h.exchanges(inc.ID))
	}

	suite["a question that keeps failing is given up, and the next is answered"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		h.enqueue(inc, riddle)
		require.NoError(t, h.submit(inc.ID, "why?", "next"))
		h.pass(0)
		require.Empty(t, h.exchanges(inc.ID))
		h.pass(time.Minute)
		exchanges := h.exchanges(inc.ID)
		require.Len(t, exchanges, 2)
		require.Contains(t, exchanges[0].Answer, "This question was given up, as it kept failing: ")
		require.Contains(t, exchanges[1].Answer, "need a language model")
	}

	suite["a number means what it did when it was asked"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		h.enqueue(inc, store.FollowUp{Task: "ask/command", Exchange: riddle.Exchange})
		require.NoError(t, h.submit(inc.ID, "rule out 1", "a"))
		require.NoError(t, h.submit(inc.ID, "rule out 1", "b"))
		h.pass(time.Minute)
		require.Equal(t, slices.Repeat([]string{"bob asked to rule out payment: no reason given"}, 2), h.events(inc.ID, incident.Asked)[1:])
		require.Equal(t, "The brief changed while this was being answered, so nothing was ruled out. Ask again.", h.exchanges(inc.ID)[2].Answer)
	}

	suite["a full queue refuses more, and holds up no command"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		h.enqueue(inc, riddle)
		for n := range 31 {
			require.NoError(t, h.submit(inc.ID, "why?", strconv.Itoa(n)))
		}
		require.ErrorIs(t, h.submit(inc.ID, "why?", "one more"), incident.ErrConflict)
		_, err := h.app().Engine.Ask(t.Context(), inc.ID, incident.Question{Text: "evidence 1"}, nil)
		require.NoError(t, err)
	}

	suite["a question outlasts the retention of its closed incident"] = func(t *testing.T, h *harness) {
		inc := h.fix(h.park("payment"))
		h.enqueue(inc, why)
		later := h.clock.Now().Add(time.Hour)
		require.NoError(t, h.app().Store.Prune(t.Context(), later, later))
		h.pass(time.Second)
		require.Len(t, h.exchanges(inc.ID), 1)
	}
}
