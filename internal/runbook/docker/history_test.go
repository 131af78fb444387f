package docker

import (
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/telemetry"
)

func TestPredecessor(t *testing.T) {
	event := func(second int64, id string, action events.Action, name string) events.Message {
		return events.Message{Type: events.ContainerEventType, Action: action, TimeNano: second * 1e9,
			Actor: events.Actor{ID: id, Attributes: map[string]string{"name": name, "image": "image of " + id}}}
	}
	c := Container{ID: "now", Name: "/web", Created: time.Unix(10, 0).Format(time.RFC3339), Config: &container.Config{}}
	log := history{
		event(1, "oldest", events.ActionDestroy, "web"), event(8, "before", events.ActionDestroy, "web"), event(9, "other", events.ActionDie, "db"),
		event(10, "now", events.ActionCreate, "web"), event(20, "failed try", events.ActionCreate, "web"), event(21, "failed try", events.ActionDestroy, "web"),
	}
	before, found := log.predecessor(c)
	require.True(t, found)
	require.Equal(t, "image of before", before.Attributes["image"])
	_, found = log[2:].predecessor(c)
	require.False(t, found)
}

func TestRetagged(t *testing.T) {
	c := events.Actor{ID: "before", Attributes: map[string]string{"image": "docker.io/library/redis"}}
	created := events.Message{Action: events.ActionCreate, Actor: c}
	pull := func(ref string) events.Message {
		return events.Message{Action: events.ActionPull, Actor: events.Actor{ID: ref}}
	}
	require.False(t, history{pull("redis:latest"), created, pull("redis:7")}.retagged(c))
	require.True(t, history{created, pull("redis:latest")}.retagged(c))
	require.True(t, history{pull("redis:latest")}.retagged(c), "the container is older than the log")
}

func TestRepository(t *testing.T) {
	for ref, want := range map[string]string{
		"redis": "redis", "docker.io/library/redis:7": "redis", "shop/cart:1@sha256:ab": "shop/cart",
		"localhost:5000/cart": "localhost:5000/cart", "localhost:5000/cart:2": "localhost:5000/cart",
	} {
		require.Equal(t, want, repository(ref))
	}
}

func TestCondition(t *testing.T) {
	now, old := time.Now().Format(time.RFC3339), time.Now().Add(-time.Hour).Format(time.RFC3339)
	for _, c := range []struct {
		state    container.State
		restarts int
		want     telemetry.Condition
	}{
		{container.State{Status: "paused", Running: true, Paused: true}, 0, telemetry.Paused},
		{container.State{Status: "exited", OOMKilled: true}, 0, telemetry.OOMKilled},
		{container.State{Status: "restarting", Running: true, Restarting: true, OOMKilled: true}, 3, telemetry.OOMKilled},
		{container.State{Status: "running", Running: true, StartedAt: now}, 3, telemetry.CrashLooping},
		{container.State{Status: "running", Running: true, StartedAt: old}, 3, telemetry.Running},
		{container.State{Status: "exited", StartedAt: now}, 3, telemetry.Exited},
	} {
		require.Equal(t, c.want, workload(Container{State: &c.state, RestartCount: c.restarts}).Condition, c.state)
	}
}
