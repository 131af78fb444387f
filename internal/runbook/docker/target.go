// Package docker runs the built-in runbooks on a container, or on the containers of a Compose service.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/agent99/agent99/internal/runbook"
)

// Config names a container, or a Compose service.
type Config struct {
	// Host is the engine's address. Empty means $DOCKER_HOST, or the default socket.
	Host      string  `yaml:"host"`
	Container string  `yaml:"container"`
	Compose   Compose `yaml:"compose"`
}

// Compose names a service of a Compose project.
type Compose struct {
	Project string `yaml:"project"`
	Service string `yaml:"service"`
}

var validName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`)

// Validate names the key that is wrong.
func (c Config) Validate() error {
	if c.Host != "" && !strings.HasPrefix(c.Host, "unix://") && !strings.HasPrefix(c.Host, "tcp://") {
		return fmt.Errorf("docker.host is %q; write unix:///path/to/docker.sock or tcp://host:port", c.Host)
	}
	switch {
	case (c.Container == "") == (c.Compose == Compose{}):
		return errors.New("set one of docker.container and docker.compose")
	case c.Container != "" && !validName.MatchString(c.Container):
		return fmt.Errorf("docker.container is %q; write one container's name, as `docker ps` shows it", c.Container)
	case c.Container == "" && (c.Compose.Project == "" || c.Compose.Service == ""):
		return errors.New("docker.compose needs both project and service; `docker compose ls` lists the projects")
	}
	return nil
}

func (c Config) name() string { return cmp.Or(c.Container, c.Compose.Project+"/"+c.Compose.Service) }

// Key identifies the workload, as in "docker/payment".
func (c Config) Key() string {
	if c.Host != "" {
		return "docker/" + c.name() + "@" + c.Host
	}
	return "docker/" + c.name()
}

// engine is a connection that the targets on one host share.
type engine struct {
	api *client.Client
	// hostname is kept because the engine runs several programs to report it.
	hostname string
	asking   sync.Mutex
}

func (e *engine) host(ctx context.Context) string {
	e.asking.Lock()
	defer e.asking.Unlock()
	if e.hostname == "" {
		info, _ := e.api.Info(ctx, client.InfoOptions{}) // A workload's host is optional.
		e.hostname = info.Info.Name
	}
	return e.hostname
}

// Engines makes targets that share one connection for each host. The zero value is ready to use.
type Engines struct {
	byHost map[string]*engine
}

// Target returns the target that c names. It makes no call.
func (e *Engines) Target(c Config, limits runbook.Limits) (*Target, error) {
	if e.byHost[c.Host] == nil {
		options := []client.Opt{client.FromEnv}
		if strings.HasPrefix(c.Host, "unix://") {
			options = []client.Opt{client.WithHost(c.Host)}
		} else if c.Host != "" {
			options = []client.Opt{client.WithTLSClientConfigFromEnv(), client.WithHost(c.Host)}
		}
		api, err := client.New(options...)
		if err != nil {
			return nil, fmt.Errorf("set up the Docker client: %w", err)
		}
		if e.byHost == nil {
			e.byHost = map[string]*engine{}
		}
		e.byHost[c.Host] = &engine{api: api}
	}
	return &Target{engine: e.byHost[c.Host], config: c, limits: limits}, nil
}

// Target is a container, or the containers of a Compose service.
type Target struct {
	*engine
	config Config
	limits runbook.Limits
}

// API is the target's engine.
func (t *Target) API() *client.Client { return t.api }

// Plan implements runbook.Target.
func (t *Target) Plan(ctx context.Context, id runbook.ID) (runbook.Plan, error) {
	members, err := t.Containers(ctx)
	if err != nil {
		return runbook.Plan{}, err
	}
	if len(members) == 0 {
		return runbook.Plan{}, t.errMissing()
	}
	var plan runbook.Plan
	switch id {
	case runbook.Restart:
		plan = planRestart(members)
	case runbook.Rollback:
		plan, err = t.planRollback(ctx, members)
	case runbook.Scale:
		plan, err = t.planScale(members)
	default:
		err = runbook.ErrUnsupported
	}
	plan.Target = t.config.Key()
	return plan, err
}

// Run implements runbook.Target.
func (t *Target) Run(ctx context.Context, p runbook.Proposal, begin func(context.Context) error) error {
	pinned, err := t.pinned(p)
	if err != nil {
		return err
	}
	if err := t.unchanged(ctx, p, pinned); err != nil {
		return err
	}
	if err := begin(ctx); err != nil {
		return err
	}
	switch p.Runbook {
	case runbook.Rollback:
		return t.rollBack(ctx, p, pinned)
	case runbook.Scale:
		return t.scale(ctx, p, pinned)
	default:
		return t.restart(ctx, pinned.Containers)
	}
}

// Happened implements runbook.Target.
func (t *Target) Happened(ctx context.Context, p runbook.Proposal) (runbook.Finding, error) {
	pinned, err := t.pinned(p)
	if err != nil {
		return runbook.CannotTell, nil // The config now names another workload, which shows nothing of p.
	}
	switch p.Runbook {
	case runbook.Rollback:
		return t.finishRollback(ctx, p, pinned)
	case runbook.Scale:
		return t.finishScale(ctx, p, pinned)
	default:
		return t.finishRestart(ctx, p, pinned)
	}
}

// Check makes a real call. It describes the target, or says how to fix it.
func (t *Target) Check(ctx context.Context) (string, error) {
	members, err := t.Containers(ctx)
	if err != nil {
		return "", fmt.Errorf("%w; check docker.host, and that this user may open the engine's socket", err)
	}
	if len(members) == 0 {
		return "", fmt.Errorf("%w; compare the name with `docker ps --all`", t.errMissing())
	}
	var states []string
	for _, c := range members {
		states = append(states, fmt.Sprintf("%s is %s", Name(c), c.State.Status))
	}
	return strings.Join(states, ", "), nil
}

func (t *Target) errMissing() error {
	return fmt.Errorf("the engine at %s has no container for %s", t.api.DaemonHost(), t.config.name())
}

// refused reports whether the engine answered with an error, so that the request is not still under way.
func refused(err error) bool {
	return errdefs.IsInternal(err) || errdefs.IsNotFound(err) || errdefs.IsConflict(err) ||
		errdefs.IsInvalidArgument(err) || errdefs.IsPermissionDenied(err)
}

// outcome makes a refusal final. Any other error leaves it open whether the step happened.
func outcome(step string, err error) error {
	switch {
	case err == nil:
		return nil
	case refused(err):
		return runbook.Failed("%s: %w", step, err)
	}
	return fmt.Errorf("%s: %w", step, err)
}

// finished is the finding after an attempt to complete an action.
func finished(err error) (runbook.Finding, error) {
	if err != nil {
		return runbook.CannotTell, err
	}
	return runbook.Done, nil
}
