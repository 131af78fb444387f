// Package app wires the parts into a running Agent 99. Production, the demo and the evaluations all start here.
package app

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"path/filepath"
	"sync"

	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/lifecycle"
	"github.com/agent99/agent99/internal/memory"
	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/notify/cardfile"
	"github.com/agent99/agent99/internal/notify/webhook"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/web"
)

// CardFile is where cards go, within the data folder, when Slack is not set up.
const CardFile = "cards.jsonl"

// Options are the settings, and the parts that stand in for what they name.
type Options struct {
	Config config.Config
	// Source and Inventory replace those of Config when set.
	Source    telemetry.Source
	Inventory runbook.Inventory
	// Notifiers are told of incidents as well as those of Config.
	Notifiers []notify.Notifier
	// Clock is the real one, and Logger silent, when not set.
	Clock  clock.Clock
	Logger *slog.Logger
	// Metrics is served at /metrics when set.
	Metrics http.Handler
	// Scratch marks data that nobody will need after a power cut, which makes SQLite faster.
	Scratch bool
	// Demo adds the scenario picker to the console, and Invitation a sign-in link.
	Demo       web.Demo
	Invitation auth.Invitation
}

// App is a running Agent 99.
type App struct {
	*Parts
	Store  *store.Store
	Engine *lifecycle.Engine
	// Handler serves every route. It is built on first use.
	Handler func() http.Handler

	options   Options
	stopSlack context.CancelFunc
	listening sync.WaitGroup
}

// Start opens the store, resumes interrupted work and connects to Slack.
func Start(ctx context.Context, o Options) (*App, error) {
	o.Clock = cmp.Or[clock.Clock](o.Clock, clock.Real{})
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Config.PublicURL = cmp.Or(o.Config.PublicURL, config.LocalURL(o.Config.Listen))
	db, err := store.Open(ctx, store.Options{DatabaseURL: string(o.Config.DatabaseURL), DataDir: o.Config.DataDir, Scratch: o.Scratch})
	if err != nil {
		return nil, err
	}
	a := &App{Store: db, options: o}
	if err := a.start(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return a, nil
}

func (a *App) start(ctx context.Context) (err error) {
	if err := a.ensureTokens(ctx); err != nil {
		return err
	}
	o := a.options
	if a.Parts, err = NewParts(o); err != nil {
		return err
	}
	recall, err := memory.New(o.Config.Memory, a.Store, o.Logger)
	if err != nil {
		return err
	}
	notifiers, err := a.notifiers()
	if err != nil {
		return err
	}
	a.Engine, err = lifecycle.New(lifecycle.Options{
		Config: o.Config.Lifecycle, Store: a.Store, Clock: o.Clock, Source: a.Source, Investigator: a.Investigator, Catalog: a.Catalog,
		Memory: recall, Agent: a.Agent, DailyTokens: o.Config.Model.Budgets.DailyTokens, PublicURL: o.Config.PublicURL, Logger: o.Logger,
	})
	if err != nil {
		return err
	}
	if err := a.Engine.Start(ctx, notifiers...); err != nil {
		return err
	}
	ctx, a.stopSlack = context.WithCancel(context.WithoutCancel(ctx))
	if a.Slack != nil {
		a.listening.Go(func() { a.Slack.Listen(ctx, a.Engine) })
	}
	a.Handler = sync.OnceValue(a.routes)
	return nil
}

// ensureTokens refuses a replica that generated other tokens than the first did. Behind a balancer it
// would refuse webhooks, and senders do not retry those.
func (a *App) ensureTokens(ctx context.Context) error {
	cfg := &a.options.Config
	tokens := map[string]*secret.Value{"AGENT99_API_TOKEN": &cfg.APIToken, "AGENT99_WEBHOOK_TOKEN": &cfg.WebhookToken}
	maps.DeleteFunc(tokens, func(_ string, token *secret.Value) bool { return *token != "" || !a.Store.Shared() })
	if err := cfg.EnsureTokens(); err != nil {
		return err
	}
	for name, token := range tokens {
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(*token)))
		if first, err := a.Store.Constant(ctx, name, digest); err != nil {
			return err
		} else if first != digest {
			return errors.New("this database was first used with tokens from another data folder; set AGENT99_API_TOKEN and AGENT99_WEBHOOK_TOKEN, the same on every replica")
		}
	}
	return nil
}

func (a *App) notifiers() ([]notify.Notifier, error) {
	cfg := a.options.Config
	notifiers := []notify.Notifier{cardfile.New(filepath.Join(cfg.DataDir, CardFile))}
	if a.Slack != nil {
		notifiers[0] = a.Slack
	}
	for _, c := range cfg.OutgoingWebhooks {
		hook, err := webhook.New(c)
		if err != nil {
			return nil, err
		}
		notifiers = append(notifiers, hook)
	}
	return append(notifiers, a.options.Notifiers...), nil
}

// Config returns the settings in force, with the tokens and the public URL filled in.
func (a *App) Config() config.Config { return a.options.Config }

// Close stops taking clicks, lets running work finish and closes the store.
func (a *App) Close() error {
	a.stopSlack()
	a.listening.Wait()
	return errors.Join(a.Engine.Stop(), a.Store.Close())
}
