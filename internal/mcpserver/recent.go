package mcpserver

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/telemetry"
)

// keepFor bounds how long decoded telemetry takes memory, and outlives its pruning.
const keepFor = 2 * time.Minute

// recent holds the telemetry that was read last. An agent calls many tools on one incident, and
// decoding its telemetry takes far longer than any of them. Tools never change what they are given.
type recent struct {
	last atomic.Pointer[decoded]
}

type decoded struct {
	of   version
	data *telemetry.Data
}

// version moves on with an incident's telemetry, which is saved with or before a change to the incident.
type version struct {
	id incident.ID
	n  int64
}

func (r *recent) telemetry(ctx context.Context, from Incidents, inc *incident.Incident) (*telemetry.Data, error) {
	v := version{inc.ID, inc.Version}
	if last := r.last.Load(); last != nil && last.of == v {
		return last.data, nil
	}
	data, err := from.Telemetry(ctx, inc.ID)
	if err != nil {
		return nil, err
	}
	r.last.Store(&decoded{v, data})
	// The timer holds the version alone, so that data which has been replaced can be freed at once.
	time.AfterFunc(keepFor, func() {
		if last := r.last.Load(); last != nil && last.of == v {
			r.last.CompareAndSwap(last, nil)
		}
	})
	return data, nil
}
