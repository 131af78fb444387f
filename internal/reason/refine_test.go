package reason_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/reason/modeltest"
	"github.com/agent99/agent99/internal/reason/providers"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
)

func TestRefineCountsAModelThatFailsAsAFailure(t *testing.T) {
	refine := func(script func(modeltest.Request) modeltest.Reply) (string, error) {
		b, c := setup(t, reason.OpenAI, script), shop(0.4, 0.35)
		refiner := reason.Refiner{Config: b.config, Provider: providers.New(b.config), Diagnosis: diagnose.DefaultConfig()}
		refined, tokens, err := refiner.Refine(t.Context(), &snapshot.Snapshot{Data: c.Data}, investigate.Result{Brief: *c.Incident.Brief, Data: c.Data})
		require.Equal(t, b.model.Billed(), tokens)
		return refined.Hypotheses[0].Service, err
	}
	lead, err := refine(digging)
	require.NoError(t, err)
	require.Equal(t, "cart", lead)
	lead, err = refine(modeltest.Turns(modeltest.Reply{Stop: reason.Refused}))
	require.ErrorContains(t, err, "refused")
	require.Equal(t, "payment", lead)
}
