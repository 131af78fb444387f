package mcpserver

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/telemetry"
)

type unused = Incidents

type countedReads struct {
	unused
	n int
}

func (c *countedReads) Telemetry(context.Context, incident.ID) (*telemetry.Data, error) {
	c.n++
	return &telemetry.Data{}, nil
}

func TestTelemetryIsDecodedOnceUntilTheIncidentChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			r     recent
			reads countedReads
			inc   incident.Incident
		)
		for i, change := range []func(){
			func() { inc.ID++ }, func() { inc.ID++ }, func() { inc.Version++ },
			func() { time.Sleep(keepFor + time.Second) },
		} {
			change()
			for range 2 {
				_, err := r.telemetry(t.Context(), &reads, &inc)
				require.NoError(t, err)
			}
			require.Equal(t, i+1, reads.n)
		}
	})
}
