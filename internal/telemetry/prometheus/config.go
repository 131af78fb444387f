package prometheus

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/secret"
)

// Config is the prometheus section of the settings. Only URL is needed.
type Config struct {
	// URL is the server's address up to /api/v1. The source is off when it is empty.
	URL string `yaml:"url"`
	// ExternalURL is where people open Prometheus, when that is not URL.
	ExternalURL string `yaml:"external_url"`

	BearerToken secret.Value            `yaml:"bearer_token"`
	Username    string                  `yaml:"username"`
	Password    secret.Value            `yaml:"password"`
	Headers     map[string]secret.Value `yaml:"headers"`
	CAFile      string                  `yaml:"ca_file"`

	// Timeout limits one call.
	Timeout time.Duration `yaml:"timeout"`
	// ScrapeInterval is the time between samples. When zero, it is measured for each metric.
	ScrapeInterval time.Duration `yaml:"scrape_interval"`

	Labels  Labels  `yaml:"labels"`
	Queries Queries `yaml:"queries"`
}

// Labels names labels to read ahead of the usual ones.
type Labels struct {
	Service     string `yaml:"service"`
	Environment string `yaml:"environment"`
	Cluster     string `yaml:"cluster"`
	Namespace   string `yaml:"namespace"`
}

// Queries is the operator's own PromQL. In each query, $window stands for a range that suits the
// scrape interval, and $environment for the label matchers that select the incident's environment.
type Queries struct {
	RequestRate string `yaml:"request_rate"`
	ErrorRatio  string `yaml:"error_ratio"`
	LatencyP50  string `yaml:"latency_p50_seconds"`
	LatencyP99  string `yaml:"latency_p99_seconds"`
	// Edges returns series with the labels caller and callee.
	Edges string `yaml:"edges"`
	// Metrics are further evidence, by the name that a brief should use.
	Metrics map[string]string `yaml:"metrics"`
}

const defaultTimeout = 20 * time.Second

// DefaultConfig returns the defaults, which leave the source off.
func DefaultConfig() Config { return Config{Timeout: defaultTimeout} }

// Validate reports the first mistake. It reads neither files nor the network.
func (c Config) Validate() error {
	if err := checkURL("url", c.URL); err != nil {
		return err
	}
	if err := checkURL("external_url", c.ExternalURL); err != nil {
		return err
	}
	for _, name := range []string{c.Labels.Service, c.Labels.Environment, c.Labels.Cluster, c.Labels.Namespace} {
		if name != "" && !model.LegacyValidation.IsValidLabelName(name) {
			return fmt.Errorf("prometheus.labels: %q is not a label name; use letters, digits and underscores", name)
		}
	}
	switch {
	case c.BearerToken != "" && c.Username != "":
		return errors.New("prometheus.bearer_token and prometheus.username are both set; keep one")
	case c.Password != "" && c.Username == "":
		return errors.New("prometheus.password needs prometheus.username")
	case c.Timeout < 0:
		return errors.New("prometheus.timeout is negative; use a duration such as 20s")
	case c.ScrapeInterval != 0 && c.ScrapeInterval < minInterval:
		return errors.New("prometheus.scrape_interval is under 100ms; use a duration such as 15s, or leave it out to have it measured")
	}
	return c.Queries.validate()
}

func (q Queries) validate() error {
	// A request rate with no error ratio would read as a service that never fails.
	if q.RequestRate != "" && q.ErrorRatio == "" {
		return errors.New("prometheus.queries.request_rate needs prometheus.queries.error_ratio")
	}
	if q.RequestRate == "" && q.ErrorRatio+q.LatencyP50+q.LatencyP99 != "" {
		return errors.New("prometheus.queries: error_ratio and the latencies need request_rate")
	}
	for _, name := range slices.Sorted(maps.Keys(q.Metrics)) {
		if q.Metrics[name] == "" {
			return fmt.Errorf("prometheus.queries.metrics.%s is empty; give it a PromQL query", name)
		}
	}
	return nil
}

// checkURL never repeats the value, which may hold a password.
func checkURL(key, value string) error {
	if value == "" {
		return nil
	}
	u, err := url.Parse(value)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return fmt.Errorf("prometheus.%s is not an http or https address; write it like http://prometheus:9090", key)
	case u.User != nil:
		return fmt.Errorf("prometheus.%s holds credentials, which links would show; use prometheus.username and prometheus.password", key)
	case u.RawQuery != "" || u.Fragment != "":
		return fmt.Errorf("prometheus.%s must end at its path, like http://prometheus:9090", key)
	}
	return nil
}
