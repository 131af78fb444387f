//go:build real

package targets

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/runbook/docker"
	"github.com/agent99/agent99/internal/runbook/targets"
	"github.com/agent99/agent99/test/programs"
)

// engine is Docker with the images app:1, app:2 and broken:1, and a record of all its events.
type engine struct {
	*programs.Docker
	names atomic.Int64

	mu     sync.Mutex
	events []events.Message
}

func startEngine(t *testing.T) *engine {
	e := &engine{Docker: programs.StartDocker(t)}
	binary := programs.BuildStatic(t, "./test/targets/testdata/idle")
	e.Image(t, "app:1", binary, "ENV VERSION=1", "VOLUME /data")
	next := time.Now().Add(time.Second) // The engine lists images' ages in whole seconds.
	e.Image(t, "broken:1", binary, "ENV CRASH=1")
	time.Sleep(time.Until(next))
	e.Image(t, "app:2", binary, "ENV VERSION=2", "ENV ONLY_IN_2=yes", "VOLUME /data")

	stream := e.Client.Events(t.Context(), client.EventsListOptions{Since: "1"})
	go func() {
		for {
			select {
			case m := <-stream.Messages:
				e.mu.Lock()
				e.events = append(e.events, m)
				e.mu.Unlock()
			case <-stream.Err:
				return
			}
		}
	}()
	return e
}

func (e *engine) newName() string { return fmt.Sprintf("svc%03d", e.names.Add(1)) }

// count is how often the engine did something to containers whose names start with prefix.
func (e *engine) count(t *testing.T, prefix string, action events.Action) int {
	matching := func(keep func(events.Message) bool) (n int) {
		e.mu.Lock()
		defer e.mu.Unlock()
		for _, m := range e.events {
			if keep(m) {
				n++
			}
		}
		return n
	}
	// Events arrive in order, so once this one is here, so are all before it.
	marker := e.newName()
	_, err := e.Client.VolumeCreate(t.Context(), client.VolumeCreateOptions{Name: marker})
	require.NoError(t, err)
	programs.Await(t, patience, "the engine's events", func() bool {
		return matching(func(m events.Message) bool { return m.Actor.ID == marker }) > 0
	})
	return matching(func(m events.Message) bool {
		return m.Type == events.ContainerEventType && m.Action == action && strings.HasPrefix(m.Actor.Attributes["name"], prefix)
	})
}

// deploy removes the container of that name, if any, and runs another, as a deploy script would.
func (e *engine) deploy(t *testing.T, name, image string, flags ...string) {
	_, _ = e.Client.ContainerRemove(t.Context(), name, client.ContainerRemoveOptions{Force: true})
	e.Run(t, append(append([]string{"run", "--detach", "--name", name, "--network", "none", "--stop-timeout", "4"}, flags...), image)...)
}

func (e *engine) inspect(t *testing.T, name string) docker.Container {
	result, err := e.Client.ContainerInspect(t.Context(), name, client.ContainerInspectOptions{})
	require.NoError(t, err)
	return result.Container
}

// states lists the containers whose names start with prefix, as "name image state".
func (e *engine) states(t *testing.T, prefix string) []string {
	list, err := e.Client.ContainerList(t.Context(), client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("name", "^/"+prefix)})
	require.NoError(t, err)
	var states []string
	for _, c := range list.Items {
		states = append(states, fmt.Sprint(c.Names[0][1:], " ", c.Image, " ", c.State))
	}
	return states
}

// compose brings up a project with the one service web, and returns what Compose did.
func (e *engine) compose(t *testing.T, project, service string) string {
	file := filepath.Join(t.TempDir(), "compose.yaml")
	require.NoError(t, os.WriteFile(file, []byte("services: {web: {stop_grace_period: 4s, "+service+"}}"), 0o600))
	out, err := e.Command("docker-compose", "--file", file, "--project-name", project, "up", "--detach", "--pull", "never").CombinedOutput()
	require.NoError(t, err, string(out))
	return string(out)
}

func containerTarget(host, name string) targets.Target {
	return targets.Target{Service: name, Docker: &docker.Config{Host: host, Container: name}}
}

func composeTarget(host, project string) targets.Target {
	return targets.Target{Service: "web", Scale: runbook.Limits{MaxReplicas: 4, Step: 2},
		Docker: &docker.Config{Host: host, Compose: docker.Compose{Project: project, Service: "web"}}}
}

// trap returns a proxy in front of the engine, and its address as a Docker host.
func (e *engine) trap(t *testing.T) (*trap, string) {
	dial := e.Client.Dialer()
	tr := newTrap(t, "http://docker", &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }})
	return tr, "tcp://" + tr.Listener.Addr().String()
}
