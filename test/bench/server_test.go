//go:build bench

package bench

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/lifecycle/lifecycletest"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/selfmon"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/test/programs"
)

const serveVariable = "AGENT99_BENCH_SERVE"

// TestMain lets the benchmark run itself as a server: the product as `serve` wires it, but with a
// source and targets that answer at once.
func TestMain(m *testing.M) {
	if os.Getenv(serveVariable) == "" {
		os.Exit(m.Run())
	}
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	cfg, err := config.Load("")
	if err != nil {
		return err
	}
	v := &cfg.Lifecycle.Verify
	v.Window, v.Delay, cfg.Lifecycle.Remediation.MaxPerHour = time.Millisecond, 0, 1e9
	cfg.Lifecycle.Limits.Investigations = clients
	monitor, err := selfmon.Start(ctx, selfmon.Options{Logger: slog.Default()})
	if err != nil {
		return err
	}
	if path := os.Getenv("AGENT99_BENCH_PROFILE"); path != "" {
		profile, err := os.Create(path)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(profile); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	var all shops
	a, listener, err := app.Listen(ctx, app.Options{Config: cfg, Source: &all, Inventory: &all, Logger: monitor.Logger, Metrics: monitor.Metrics})
	if err != nil {
		return err
	}
	return errors.Join(a.Serve(ctx, listener), a.Close())
}

// stormServices all call payment.
const stormServices = 100

// shops has a shop for each environment, in which payment is broken until it is restarted. One is kept
// only from then on, so that the stand-in holds no memory for a parked incident.
type shops struct {
	mended sync.Map
}

func (s *shops) of(env telemetry.Environment) *lifecycletest.Shop {
	if known, ok := s.mended.Load(env); ok {
		return known.(*lifecycletest.Shop)
	}
	shop := &lifecycletest.Shop{Clock: clock.Real{}, Name: env.Name}
	if strings.HasPrefix(env.Name, "storm") {
		for i := range stormServices {
			shop.Edges = append(shop.Edges, telemetry.Edge{Caller: fmt.Sprint("service-", i), Callee: "payment"})
		}
	}
	shop.Break("payment", false)
	shop.Restart = func(ctx context.Context, begin func(context.Context) error, effect func()) error {
		err := begin(ctx)
		if err == nil {
			effect()
			s.mended.Store(env, shop)
		}
		return err
	}
	return shop
}

func (s *shops) Gather(ctx context.Context, q telemetry.Query) (*telemetry.Data, error) {
	return s.of(q.Environment).Gather(ctx, q)
}

func (s *shops) Check(ctx context.Context, env telemetry.Environment, c telemetry.Check) (*telemetry.Data, error) {
	return s.of(env).Check(ctx, env, c)
}

func (s *shops) Health(ctx context.Context, q telemetry.Query) (map[string]telemetry.Health, error) {
	return s.of(q.Environment).Health(ctx, q)
}

func (s *shops) Dependencies(ctx context.Context, q telemetry.Query) ([]telemetry.Edge, error) {
	return s.of(q.Environment).Dependencies(ctx, q)
}

func (s *shops) Bindings(env telemetry.Environment) []runbook.Binding {
	bindings := s.of(env).Bindings(env)
	bindings[0].For = []string{"*"}
	return bindings
}

type server struct {
	*programs.Process
	url, dataDir string
}

func startServer(b *testing.B, databaseURL string) server {
	addr, dir := programs.StableAddr(b), b.TempDir()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), serveVariable+"=1", "AGENT99_LISTEN="+addr, "AGENT99_DATA_DIR="+dir, "AGENT99_DATABASE_URL="+databaseURL,
		"AGENT99_API_TOKEN="+programs.APIToken, "AGENT99_WEBHOOK_TOKEN="+programs.WebhookToken)
	s := server{programs.Start(b, cmd), "http://" + addr, dir}
	programs.AwaitHTTP(b, s.url+"/readyz")
	return s
}

// memoryMB and cpuSeconds read what Linux says of a process. VmRSS is all that is resident, and RssAnon
// leaves out the pages of the program's file.
func memoryMB(b *testing.B, pid int, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	kb, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	return kb / 1024
}

// The CPU time includes that of its children, running or ended.
func cpuSeconds(b *testing.B, pid int) (seconds float64) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0 // It has just ended, and counts in its parent.
	}
	children, _ := exec.Command("pgrep", "-P", strconv.Itoa(pid)).Output() // It fails when there are none.
	for child := range strings.FieldsSeq(string(children)) {
		id, err := strconv.Atoi(child)
		require.NoError(b, err)
		seconds += cpuSeconds(b, id)
	}
	for _, field := range strings.Fields(string(stat))[13:17] {
		ticks, err := strconv.ParseFloat(field, 64)
		require.NoError(b, err)
		seconds += ticks / 100
	}
	return seconds
}
