package api

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/telemetry"
)

// ChangeReport is what a pipeline says of a deploy or a config change.
type ChangeReport struct {
	Service     string               `json:"service" minLength:"1" maxLength:"200"`
	Kind        telemetry.ChangeKind `json:"kind,omitempty" enum:"deploy,config" doc:"deploy when left out"`
	Description string               `json:"description,omitempty" maxLength:"1000" example:"v42"`
	Time        time.Time            `json:"time,omitzero" required:"false" doc:"Now when left out"`
	Environment string               `json:"environment,omitempty" maxLength:"200"`
	Cluster     string               `json:"cluster,omitempty" maxLength:"200"`
	Namespace   string               `json:"namespace,omitempty" maxLength:"200"`
	Link        string               `json:"link,omitempty" maxLength:"2000" pattern:"^https?://" doc:"The pipeline run or the commit"`
}

func (s *server) changeRoute() {
	route(s, "POST /changes", "report-change", "Report a deploy or a config change, with the webhook token",
		func(ctx context.Context, in *struct{ Body ChangeReport }) (store.Change, error) {
			r, now := in.Body, s.Engine.Clock.Now()
			if r.Time.After(now.Add(5 * time.Minute)) {
				return store.Change{}, fmt.Errorf("%w: the time %s is in the future; check its offset, or leave it out", incident.ErrInvalid, r.Time.Format(time.RFC3339))
			}
			if r.Time.IsZero() {
				r.Time = now
			}
			change := store.Change{
				Change: telemetry.Change{
					Time: r.Time.UTC(), Service: secret.Mask(r.Service), Kind: cmp.Or(r.Kind, telemetry.Deploy), Description: secret.Mask(r.Description),
					Origin: telemetry.Origin{Query: "changes reported to POST /changes", Link: secret.Mask(r.Link)},
				},
				Environment: telemetry.Environment{Name: r.Environment, Cluster: r.Cluster, Namespace: r.Namespace},
			}
			return change, s.store.AddChange(ctx, change)
		})
}
