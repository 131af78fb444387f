package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
)

// KillPoint is a moment in an incident at which to kill the process.
type KillPoint string

// The kill points. The middle two look the same in the database, so only the target can tell them apart.
const (
	WhileParked    KillPoint = "while the proposal awaited approval"
	BeforeEffect   KillPoint = "after the intent was committed and before the target was touched"
	AfterEffect    KillPoint = "after the target was changed and before that was recorded"
	WhileVerifying KillPoint = "between two verification windows"
)

// ChildCommand is the argument with which this program must call Child.
const ChildCommand = "demo-child"

// downtime is how long the agent stays dead, in simulated time.
const downtime = 20 * time.Second

var errHalted = errors.New("reached the kill point")

// Killed describes the death of a process.
type Killed struct {
	Point KillPoint `json:"point"`
	PID   int       `json:"pid"`
	// Status is how the operating system says it ended: "signal: killed".
	Status string    `json:"status"`
	At     time.Time `json:"at"`
	// Effects counts the actions that the targets had seen by then.
	Effects int `json:"effects"`
}

func (k KillPoint) reachedBy(inc *incident.Incident) bool {
	return k == WhileParked && inc.State == incident.AwaitingApproval ||
		k == WhileVerifying && inc.State == incident.Verify && len(inc.Verification.Windows) > 0
}

// playUntilKilled plays the script in a child process and kills that at the kill point. It returns
// what is needed to go on, or the finished run if the kill point was never reached.
func playUntilKilled(ctx context.Context, s Script) (_ Script, from progress, err error) {
	s.Journal = filepath.Join(s.Dir, "shop.json")
	self, err := os.Executable()
	if err != nil {
		return s, from, fmt.Errorf("find this program: %w", err)
	}
	var stderr bytes.Buffer
	child := exec.CommandContext(ctx, self, ChildCommand)
	child.Stderr = &stderr
	in, inErr := child.StdinPipe()
	out, outErr := child.StdoutPipe()
	if err := errors.Join(inErr, outErr, child.Start()); err != nil {
		return s, from, fmt.Errorf("start a child process: %w", err)
	}
	if err = json.NewEncoder(in).Encode(s); err == nil {
		err = json.NewDecoder(out).Decode(&from)
	}
	_ = child.Process.Kill() // It fails only if the child has already ended, which is seen below.
	_ = child.Wait()         // Its status is read below.
	switch {
	case err != nil:
		return s, from, fmt.Errorf("the child process failed: %w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	case from.Killed != nil && child.ProcessState.Success():
		return s, from, errors.New("the child process ended by itself before it could be killed")
	case from.Killed != nil:
		from.Killed.PID, from.Killed.Status = child.Process.Pid, child.ProcessState.String()
		from.Now = from.Now.Add(downtime)
	}
	return s, from, nil
}

// Child is the process that gets killed. It plays the script that it reads from in up to the kill
// point, reports its progress to out and then waits, with the agent still running, until in is closed.
func Child(ctx context.Context, in io.Reader, out io.Writer) error {
	p := &player{}
	if err := json.NewDecoder(in).Decode(&p.Script); err != nil {
		return fmt.Errorf("read the script: %w", err)
	}
	playing, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	p.Now, p.halt = p.Start, halt
	if err := p.open(ctx); err != nil {
		return err
	}
	if err := p.play(playing); errors.Is(err, errHalted) || errors.Is(context.Cause(playing), errHalted) {
		p.Killed = &Killed{Point: p.Kill, At: p.Now, Effects: len(p.world.Actions())}
	} else if err != nil {
		return err
	}
	if err := json.NewEncoder(out).Encode(p.progress); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, in)
	return err
}

// inventory returns the shop's targets, made to stop for good at a kill point that lies inside a run.
func (p *player) inventory() runbook.Inventory {
	if p.halt == nil || p.Kill != BeforeEffect && p.Kill != AfterEffect {
		return p.world
	}
	return haltingInventory{p}
}

type haltingInventory struct{ *player }

func (h haltingInventory) Bindings(env telemetry.Environment) []runbook.Binding {
	bindings := slices.Clone(h.world.Bindings(env))
	for i, b := range bindings {
		bindings[i].Target = haltingTarget{b.Target, h.player}
	}
	return bindings
}

type haltingTarget struct {
	runbook.Target
	player *player
}

func (t haltingTarget) Run(ctx context.Context, p runbook.Proposal, begin func(context.Context) error) error {
	return t.haltAt(ctx, AfterEffect, t.Target.Run(ctx, p, func(ctx context.Context) error {
		return t.haltAt(ctx, BeforeEffect, begin(ctx))
	}))
}

// haltAt passes on the result of a step, unless the step worked and the kill point comes right after it.
func (t haltingTarget) haltAt(ctx context.Context, point KillPoint, err error) error {
	if err != nil || t.player.Kill != point {
		return err
	}
	t.player.halt(errHalted)
	<-ctx.Done()
	return ctx.Err()
}
