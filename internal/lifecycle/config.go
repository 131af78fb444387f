package lifecycle

import (
	"errors"
	"time"

	"github.com/agent99/agent99/internal/verify"
)

// Config holds the lifecycle's timings and limits.
type Config struct {
	Grouping    Grouping      `yaml:"grouping"`
	Approval    Approval      `yaml:"approval"`
	Remediation Remediation   `yaml:"remediation"`
	Verify      verify.Config `yaml:"verify"`
	Limits      Limits        `yaml:"limits"`
	// Retention is how long gathered telemetry and reported changes are kept.
	Retention time.Duration `yaml:"retention"`
}

// Grouping says which alerts are close in time.
type Grouping struct {
	Window time.Duration `yaml:"window"`
}

// Approval says how long a proposal waits for a decision, and an approval for its run.
type Approval struct {
	Expiry time.Duration `yaml:"expiry"`
}

// Remediation keeps a recurring alert from becoming a restart loop.
type Remediation struct {
	Cooldown   time.Duration `yaml:"cooldown"`
	MaxPerHour int           `yaml:"max_per_hour"`
	DryRun     bool          `yaml:"dry_run"`
}

// Limits bound what one replica does at once.
type Limits struct {
	Webhooks       int `yaml:"webhooks"`
	Investigations int `yaml:"investigations"`
	ModelRuns      int `yaml:"model_runs"`
}

// DefaultConfig returns the settings that apply when none are given.
func DefaultConfig() Config {
	return Config{
		// SigNoz and Alertmanager hold a group's later alerts for up to five minutes.
		Grouping:    Grouping{Window: 10 * time.Minute},
		Approval:    Approval{Expiry: 30 * time.Minute},
		Remediation: Remediation{Cooldown: 10 * time.Minute, MaxPerHour: 10},
		Verify:      verify.DefaultConfig(),
		Limits:      Limits{Webhooks: 128, Investigations: 4, ModelRuns: 2},
		Retention:   30 * 24 * time.Hour,
	}
}

// reach is how long before a new alert the last one of its incident can have started.
func (c Config) reach() time.Duration {
	return c.Grouping.Window + c.Approval.Expiry + c.Verify.Timeout
}

// Validate names the first setting that cannot work.
func (c Config) Validate() error {
	switch {
	case c.Grouping.Window <= 0:
		return errors.New("grouping.window must be above zero, such as 10m")
	case c.Approval.Expiry <= 0:
		return errors.New("approval.expiry must be above zero, such as 30m")
	case c.Remediation.Cooldown < 0:
		return errors.New("remediation.cooldown cannot be negative")
	case c.Remediation.MaxPerHour < 1:
		return errors.New("remediation.max_per_hour must be at least 1; set remediation.dry_run to run nothing")
	case min(c.Limits.Webhooks, c.Limits.Investigations, c.Limits.ModelRuns) < 1:
		return errors.New("limits.webhooks, limits.investigations and limits.model_runs must each be at least 1")
	case c.Retention < time.Hour:
		return errors.New("retention must be at least 1h")
	}
	return c.Verify.Validate()
}
