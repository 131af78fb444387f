package memory_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/memory"
	"github.com/agent99/agent99/internal/runbook"
)

func leak() fault {
	return seen(cartSigns, suspect("cart", brief.Memory, 0.7), suspect("redis", brief.CPU, 0.2))
}

func tie() fault {
	return seen(cartSigns, suspect("cart", brief.Memory, 0.46), suspect("redis", brief.CPU, 0.44))
}

func TestRecall(t *testing.T) {
	t.Run("shows the three most similar, newest first among equals", func(t *testing.T) {
		r := setup(t)
		partly := seen(cartSigns[:3], suspect("cart", brief.Memory, 0.7))
		r.remember(leak().restarted(incident.Verified), leak().restarted(incident.Rejected), partly.ended(incident.SelfHealed),
			seen(cartSigns[:2]).ended(incident.NoRunbook))
		advice := r.consult(leak())
		require.Equal(t, []string{"INC-0002", "INC-0001", "INC-0003"}, recalled(advice))
		require.Equal(t, "100% similar to INC-0001 (out of memory in cart, restart verified)", advice.Brief.Memory[1].Text)
		require.InDelta(t, 0.88, advice.Brief.Memory[2].Similarity, 0.05)
	})

	t.Run("chance findings elsewhere barely count", func(t *testing.T) {
		r := setup(t)
		r.remember(leak().restarted(incident.Verified))
		noisy := leak()
		for _, service := range []string{"ads", "email", "shipping", "currency"} {
			noisy.brief.Evidence = append(noisy.brief.Evidence, brief.Evidence{ID: service, Service: service, Symptom: "recent deploy"})
		}
		require.Greater(t, r.consult(noisy).Brief.Memory[0].Similarity, 0.95)
	})

	t.Run("leaves out the incident itself, merged ones and unlike ones", func(t *testing.T) {
		r := setup(t)
		itself := leak().restarted(incident.Verified)
		itself.ID = today
		r.save(itself)
		r.remember(leak().ended(incident.Merged), seen(mailSigns).ended(incident.NoRunbook))
		require.Equal(t, memory.Advice{Brief: leak().brief}, r.consult(leak()))
	})

	t.Run("switched off, it keeps episodes for when it is switched on", func(t *testing.T) {
		on := setup(t)
		off := newRig(t, on.store, memory.Config{})
		off.remember(leak().restarted(incident.Verified))
		require.NoError(t, off.Maintain(t.Context()))
		require.Empty(t, recalled(on.consult(leak())))
		require.NoError(t, on.Maintain(t.Context()))
		require.Equal(t, []string{"INC-0001"}, recalled(on.consult(leak())))
		require.Equal(t, memory.Advice{Brief: leak().brief}, off.consult(leak()))
	})

	t.Run("a search matches words", func(t *testing.T) {
		r := setup(t)
		r.remember(leak().restarted(incident.Verified), seen(mailSigns).ended(incident.NoRunbook))
		noted := seen([]memory.Sign{{Service: "ads", Name: "traffic down"}}).blamed("payment", brief.Crash)
		noted.Closure.Note, noted.Alerts = "A flag was left on.", nil
		r.remember(noted)
		for text, want := range map[string][]incident.ID{
			"payment crash": {3}, "flags": {3},
			"Cart is out of MEMORY": {1}, "expired certificates": {2}, "email error rate": {2, 1}, "kafka": nil, " ' ": nil,
		} {
			matches, err := r.Search(t.Context(), text, 3)
			require.NoError(t, err)
			var got []incident.ID
			for _, m := range matches {
				got = append(got, m.Incident)
			}
			require.Equal(t, want, got, text)
		}
	})
}

func TestRanking(t *testing.T) {
	t.Run("two confirmed cases settle a tie, and one does not", func(t *testing.T) {
		r := setup(t)
		r.remember(tie().blamed("redis", brief.CPU))
		b := r.consult(tie()).Brief
		require.Equal(t, "redis", b.Hypotheses[0].Service)
		require.Equal(t, brief.Ambiguous, b.Verdict)

		r.remember(tie().blamed("redis", brief.CPU))
		b = r.consult(tie()).Brief
		require.Equal(t, "Likely cause (70%): redis fails.", b.Summary)
		require.Equal(t, []string{"Memory raised redis from 44% to 70%: it was the confirmed origin of INC-0002, INC-0001."}, b.Notes)
	})

	t.Run("a divided past leaves a tie", func(t *testing.T) {
		r := setup(t)
		for range 4 {
			r.remember(tie().blamed("redis", brief.CPU), tie().blamed("cart", brief.Memory), tie().blamed("redis", brief.CPU))
		}
		require.Equal(t, brief.Ambiguous, r.consult(tie()).Brief.Verdict)
	})

	t.Run("suspicions teach nothing, and do not hide a confirmed case", func(t *testing.T) {
		r := setup(t)
		r.remember(tie().blamed("redis", brief.CPU))
		want := r.consult(tie()).Brief.Hypotheses
		for _, outcome := range []incident.Outcome{incident.Rejected, incident.Expired, incident.SelfHealed, incident.Unverified} {
			r.remember(leak().restarted(outcome))
		}
		require.Equal(t, want, r.consult(tie()).Brief.Hypotheses)
	})

	t.Run("a clear lead stands, and the reader is told of the look-alike", func(t *testing.T) {
		r := setup(t)
		for range 5 {
			r.remember(leak().blamed("redis", brief.CPU))
		}
		b := r.consult(leak()).Brief
		require.Equal(t, leak().brief.Hypotheses, b.Hypotheses)
		require.Contains(t, b.Notes[0], "INC-0005 looked alike but had another cause (CPU saturation in redis)")
	})

	t.Run("names a cause that the evidence left open, but does not lead with its fix", func(t *testing.T) {
		r := setup(t)
		failing := seen(cartSigns, suspect("cart", brief.Errors, 0.95))
		r.remember(failing.blamed("cart", brief.ExhaustedPool))
		b := r.consult(failing).Brief
		require.Equal(t, brief.ExhaustedPool, b.Hypotheses[0].Cause)
		require.Equal(t, "Likely cause (85%): cart fails. Only memory names the cause: exhausted pool in INC-0001.", b.Summary)
		require.Equal(t, brief.Verify, b.Actions[0].Kind)

		r.remember(failing.blamed("cart", brief.Disk))
		require.Equal(t, brief.Errors, r.consult(failing).Brief.Hypotheses[0].Cause, "the past disagrees with itself")
	})

	t.Run("names a shortage behind slowness only where nothing measures it, on the word of two people", func(t *testing.T) {
		r := setup(t)
		measured := seen(cartSigns, suspect("cart", brief.SlowDependency, 0.95))
		blind := measured
		blind.brief.BlindSpots = []string{"There are no CPU or memory metrics of cart, so a shortage of a resource cannot be ruled out."}
		r.remember(blind.restarted(incident.Verified), blind.blamed("cart", brief.ExhaustedPool))
		require.Equal(t, brief.SlowDependency, r.consult(blind).Brief.Hypotheses[0].Cause)

		r.remember(blind.blamed("cart", brief.ExhaustedPool))
		b := r.consult(blind).Brief
		require.Equal(t, "Likely cause (85%): cart fails. Only memory names the cause: exhausted pool in INC-0003, INC-0002.", b.Summary)
		require.Empty(t, b.Notes)
		require.Equal(t, brief.SlowDependency, r.consult(measured).Brief.Hypotheses[0].Cause)
	})

	t.Run("blames a deploy only if there was one today", func(t *testing.T) {
		r := setup(t)
		failing := seen(cartSigns, suspect("cart", brief.Errors, 0.8))
		r.remember(failing.blamed("cart", brief.BadDeploy))
		require.Equal(t, brief.Errors, r.consult(failing).Brief.Hypotheses[0].Cause)
		failing.brief.Timeline = []brief.Moment{{Kind: brief.Changed, Service: "cart"}}
		require.Equal(t, brief.BadDeploy, r.consult(failing).Brief.Hypotheses[0].Cause)
	})
}

func TestMemoryNeverOverrulesTheEvidence(t *testing.T) {
	r := setup(t)
	services := rapid.SampledFrom([]string{"cart", "redis", "checkout"})
	causes := rapid.SampledFrom([]brief.Cause{brief.Memory, brief.CPU, brief.Errors, brief.Unknown, brief.BadThreshold})
	rapid.Check(t, func(t *rapid.T) {
		r.last = 0 // Each round replaces the episodes of the last.
		blamed, cause := services.Draw(t, "blamed"), causes.Draw(t, "cause")
		for range 8 {
			if rapid.IntRange(0, 4).Draw(t, "dissent") == 4 {
				blamed, cause = services.Draw(t, "blamed"), causes.Draw(t, "cause")
			}
			r.remember(leak().blamed(blamed, cause))
		}
		var hypotheses []brief.Hypothesis
		for _, service := range rapid.SliceOfNDistinct(services, 1, 3, rapid.ID).Draw(t, "suspects") {
			hypotheses = append(hypotheses, suspect(service, causes.Draw(t, "cause"), float64(rapid.IntRange(0, 100).Draw(t, "percent"))/100))
		}
		f := seen(cartSigns, hypotheses...)
		given, _ := json.Marshal(f.brief)
		before, after := f.brief, r.consult(f).Brief

		kept, _ := json.Marshal(f.brief)
		require.Equal(t, given, kept, "the argument was changed")
		require.Equal(t, brief.Enforce(after), after)
		require.Len(t, after.Hypotheses, len(before.Hypotheses))
		for _, h := range after.Hypotheses {
			old := before.Hypotheses[slices.IndexFunc(before.Hypotheses, func(o brief.Hypothesis) bool { return o.Service == h.Service })]
			require.LessOrEqual(t, h.Confidence, max(old.Confidence, brief.ActAbove))
			require.LessOrEqual(t, h.Confidence, min(5*old.Confidence, old.Confidence+0.35)+1e-9)
			require.Contains(t, []brief.Cause{h.Cause, brief.Errors, brief.Unknown}, old.Cause)
		}
		if top, ok := before.Top(); ok && before.Verdict != brief.Ambiguous {
			require.Equal(t, top.Service, after.Hypotheses[0].Service)
		}
		if before.Verdict == brief.Likely || before.Verdict == brief.NotAnOutage {
			require.Equal(t, before.Verdict, after.Verdict)
		}
	})
}

func TestFixes(t *testing.T) {
	restart := []runbook.Fix{{Runbook: runbook.Restart, Service: "cart"}}
	lastAction := func(a memory.Advice) string { return a.Brief.Actions[len(a.Brief.Actions)-1].Text }

	t.Run("a verified fix is preferred, then called recurring", func(t *testing.T) {
		r := setup(t)
		r.remember(leak().restarted(incident.Verified))
		advice := r.consult(leak())
		require.Equal(t, restart, advice.Prefer)
		require.NotContains(t, lastAction(advice), "recurring")

		r.remember(leak().restarted(incident.Verified))
		require.Contains(t, lastAction(r.consult(leak())), "recurring problem: cart needed a restart in INC-0002, INC-0001")
	})

	t.Run("a fix for another cause is not preferred", func(t *testing.T) {
		r := setup(t)
		r.remember(leak().restarted(incident.Verified), seen(cartSigns, suspect("cart", brief.Errors, 0.9)).restarted(incident.Verified))
		require.Empty(t, r.consult(seen(cartSigns, suspect("cart", brief.BadDeploy, 0.9))).Prefer)
	})

	t.Run("a failed fix is avoided until it has also worked", func(t *testing.T) {
		r := setup(t)
		r.remember(leak().restarted(incident.Failed))
		advice := r.consult(leak())
		require.Equal(t, restart, advice.Avoid)
		require.Contains(t, advice.Brief.Actions[0].Text, "did not help in INC-0001")

		r.remember(leak().restarted(incident.Verified))
		advice = r.consult(leak())
		require.Empty(t, advice.Avoid)
		require.Empty(t, advice.Prefer)
	})

	t.Run("after a day one failure is a warning, and it takes two to bar a fix", func(t *testing.T) {
		r := setup(t)
		lastWeek := leak().restarted(incident.Failed)
		lastWeek.EndedAt = now.AddDate(0, 0, -7)
		r.remember(lastWeek)
		advice := r.consult(leak())
		require.Empty(t, advice.Avoid)
		require.Equal(t, "Before another restart of cart, find out why it did not help in INC-0001.", advice.Brief.Actions[0].Text)

		r.remember(lastWeek)
		require.Equal(t, restart, r.consult(leak()).Avoid)
	})

	t.Run("an old failure, a rejection and a failure on another fault do not count", func(t *testing.T) {
		r := setup(t)
		old := leak().restarted(incident.Failed)
		old.EndedAt = now.AddDate(0, 0, -31)
		other := seen(cartSigns[:3], suspect("cart", brief.Memory, 0.7)).restarted(incident.Failed)
		r.remember(old, leak().restarted(incident.Rejected), closed(other, "checkout", brief.Disk))
		require.Empty(t, r.consult(leak()).Avoid)
	})
}
