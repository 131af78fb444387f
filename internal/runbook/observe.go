package runbook

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent99/agent99/internal/telemetry"
)

// The first brief waits for Observe, so a platform that hangs may cost it only this much.
const (
	observeTimeout = 3 * time.Second
	observeAtOnce  = 16
)

// Observe asks the platforms about the targets of an environment. A target that does not answer is a blind spot.
func (c *Catalog) Observe(ctx context.Context, s Scope, r telemetry.Range) *telemetry.Data {
	// The incident's own targets go first, in case time runs out.
	all := c.inventory.Bindings(s.Environment)
	bindings := slices.Concat(
		slices.DeleteFunc(slices.Clone(all), func(b Binding) bool { return !s.holds(b) }),
		slices.DeleteFunc(slices.Clone(all), s.holds))

	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	seen, errs := make([]Observation, len(bindings)), make([]error, len(bindings))
	var group errgroup.Group
	group.SetLimit(observeAtOnce)
	for i, b := range bindings {
		group.Go(func() error {
			if errs[i] = ctx.Err(); errs[i] == nil {
				seen[i], errs[i] = b.Target.Observe(ctx, r)
			}
			return nil
		})
	}
	_ = group.Wait() // Each error is in errs.

	data := &telemetry.Data{}
	var unread []string
	var cause error
	for i, b := range bindings {
		if errs[i] != nil {
			if unread = append(unread, b.Service); cause == nil {
				cause = errs[i]
			}
		}
		for _, w := range seen[i].Workloads {
			w.Service = b.Service
			data.Workloads = append(data.Workloads, w)
		}
		for _, change := range seen[i].Changes {
			change.Service = b.Service
			data.Changes = append(data.Changes, change)
		}
	}
	if cause != nil {
		data.BlindSpots = []string{fmt.Sprintf("The state of %s could not be read: %v.", some(unread), cause)}
	}
	return data
}

// some names the first few services, so that a platform that is down is one short blind spot.
func some(services []string) string {
	const shown = 5
	if len(services) <= shown {
		return strings.Join(services, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(services[:shown], ", "), len(services)-shown)
}
