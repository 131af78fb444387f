package verify

import (
	"errors"
	"time"
)

// Config says what counts as a recovery.
type Config struct {
	// Windows green windows in a row, each Window long, are needed within Timeout.
	Window  time.Duration `yaml:"window"`
	Windows int           `yaml:"windows"`
	Timeout time.Duration `yaml:"timeout"`
	// Delay is how long after its end a window is read, so that its data has arrived.
	Delay time.Duration `yaml:"delay"`
	// MinRequests is the least traffic a service needs in a window to be judged.
	MinRequests float64 `yaml:"min_requests"`
	// ErrorMargin is how far the error rate may stay above its earlier level, as a share of requests.
	ErrorMargin float64 `yaml:"error_margin"`
	// LatencyFactor is how many times its earlier level p99 may be.
	LatencyFactor float64 `yaml:"latency_factor"`
}

// DefaultConfig asks for three 30 s windows within 10 minutes.
func DefaultConfig() Config {
	return Config{
		Window: 30 * time.Second, Windows: 3, Timeout: 10 * time.Minute, Delay: 10 * time.Second,
		MinRequests: 5, ErrorMargin: 0.01, LatencyFactor: 2,
	}
}

// Validate refuses settings under which nothing could be verified, or anything would be.
func (c Config) Validate() error {
	switch {
	case c.Window <= 0 || c.Windows < 1:
		return errors.New("verify.window and verify.windows must be above zero")
	case c.Timeout/time.Duration(c.Windows) < c.Window:
		return errors.New("verify.timeout must be at least verify.windows times verify.window")
	case c.Delay < 0:
		return errors.New("verify.delay cannot be negative")
	case !(c.MinRequests >= 1):
		return errors.New("verify.min_requests must be at least 1: no traffic never verifies a recovery")
	case !(c.ErrorMargin >= 0 && c.ErrorMargin < 1):
		return errors.New("verify.error_margin is a share of requests: use 0.01 for one point")
	case !(c.LatencyFactor >= 1):
		return errors.New("verify.latency_factor must be at least 1")
	}
	return nil
}
