package web

import (
	"context"
	"net/http"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/telemetry"
)

// Scenario is a fault that the demo can simulate.
type Scenario struct {
	Name, Title string
	// Watch says what shows this fault in a real system.
	Watch string
}

// Run is one playing of a scenario.
type Run struct {
	Scenario
	Seed int64
}

// Demo is the simulator behind the scenario picker.
type Demo interface {
	Scenarios() []Scenario
	// Start plays a scenario with a fresh seed, and returns the incident that it opened.
	Start(ctx context.Context, name string) (incident.ID, error)
	// Playing returns what runs in an environment, or nil.
	Playing(env telemetry.Environment) *Run
}

func (c *console) showScenarios(w http.ResponseWriter, r *http.Request) error {
	return c.show(w, r, scenariosPage(c.frame(r, "Scenarios", "/scenarios"), c.Demo.Scenarios()))
}

func (c *console) launch(w http.ResponseWriter, r *http.Request) error {
	id, err := c.Demo.Start(r.Context(), r.PostForm.Get("name"))
	if err != nil {
		return err
	}
	return redirect(w, r, pathOf(id))
}
