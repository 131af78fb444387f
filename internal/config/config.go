// Package config reads the settings from a file and the environment, and checks them at start.
package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/lifecycle"
	"github.com/agent99/agent99/internal/memory"
	"github.com/agent99/agent99/internal/notify/webhook"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/runbook/targets"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/slack"
	"github.com/agent99/agent99/internal/telemetry/prometheus"
	"github.com/agent99/agent99/internal/telemetry/signoz"
)

// Config is agent99.yaml. Each part's keys are defined, and checked, by the package that uses them.
type Config struct {
	// File is the path that was read, if any.
	File string `yaml:"-"`

	Listen string `yaml:"listen"`
	// PublicURL is where people reach the console. It defaults to the listening address.
	PublicURL    string       `yaml:"public_url"`
	DataDir      string       `yaml:"data_dir"`
	DatabaseURL  secret.Value `yaml:"database_url"`
	WebhookToken secret.Value `yaml:"webhook_token"`
	APIToken     secret.Value `yaml:"api_token"`
	Log          Log          `yaml:"log"`

	Auth             auth.Config       `yaml:"auth"`
	Alerts           alert.Config      `yaml:"alerts"`
	Lifecycle        lifecycle.Config  `yaml:",inline"`
	SigNoz           signoz.Config     `yaml:"signoz"`
	Prometheus       prometheus.Config `yaml:"prometheus"`
	Diagnosis        diagnose.Config   `yaml:"diagnosis"`
	Memory           memory.Config     `yaml:"memory"`
	Model            reason.Config     `yaml:"model"`
	Remedies         targets.Config    `yaml:",inline"`
	Slack            slack.Config      `yaml:"slack"`
	OutgoingWebhooks []webhook.Config  `yaml:"outgoing_webhooks"`
}

// Log says what is written to stderr.
type Log struct {
	Level slog.Level `yaml:"level"`
	JSON  bool       `yaml:"json"`
}

// Default returns the settings of an install with no file and no environment, but for DataDir.
func Default() Config {
	return Config{
		Listen:     "127.0.0.1:9100",
		Lifecycle:  lifecycle.DefaultConfig(),
		SigNoz:     signoz.DefaultConfig(),
		Prometheus: prometheus.DefaultConfig(),
		Diagnosis:  diagnose.DefaultConfig(),
		Memory:     memory.DefaultConfig(),
		Model:      reason.DefaultConfig(),
		Slack:      slack.DefaultConfig(),
	}
}

// Validate reports a mistake in each part that has one.
func (c Config) Validate() error {
	errs := []error{
		c.validateServer(), c.Auth.Validate(), c.Lifecycle.Validate(), c.SigNoz.Validate(), c.Prometheus.Validate(),
		c.Diagnosis.Validate(), c.Memory.Validate(), c.Model.Validate(), c.Remedies.Validate(), c.Slack.Validate(),
	}
	if c.SigNoz.MCPURL != "" && c.Prometheus.URL != "" {
		errs = append(errs, errors.New("signoz.mcp_url and prometheus.url are both set; Agent 99 reads one source, so remove the other"))
	}
	names := map[string]bool{}
	for _, hook := range c.OutgoingWebhooks {
		if errs = append(errs, hook.Validate()); names[hook.Name] {
			errs = append(errs, fmt.Errorf("outgoing_webhooks: the name %q is used twice", hook.Name))
		}
		names[hook.Name] = true
	}
	return errors.Join(errs...)
}

func (c Config) validateServer() error {
	_, port, _ := net.SplitHostPort(c.Listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("listen is %q; write a host and a port, such as 127.0.0.1:9100", c.Listen)
	}
	if u, err := url.Parse(c.PublicURL); c.PublicURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.Trim(u.Path, "/") != "") {
		return fmt.Errorf("public_url is %q; write an address with no path, such as https://agent99.example.com", c.PublicURL)
	}
	if scheme, _, isURL := strings.Cut(string(c.DatabaseURL), "://"); isURL && scheme != "postgres" && scheme != "postgresql" {
		return errors.New("database_url must start with postgres://; leave it out to use SQLite in the data folder")
	}
	if c.WebhookToken != "" && c.WebhookToken == c.APIToken {
		return errors.New("webhook_token and api_token are the same, which would let whoever sends alerts approve fixes; make them differ")
	}
	for _, t := range c.Auth.Tokens {
		if t.Token != "" && (t.Token == c.WebhookToken || t.Token == c.APIToken) {
			return fmt.Errorf("auth.tokens: %s needs a token that differs from webhook_token and api_token", t.Name)
		}
	}
	return nil
}

// LocalURL is how a program on the same machine reaches a server that listens on addr.
func LocalURL(addr string) string {
	host, port, _ := net.SplitHostPort(addr) // Validate has checked it.
	if ip := net.ParseIP(host); host == "" || ip != nil && ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}
