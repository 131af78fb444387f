package prometheus

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/telemetry"
)

func connect(cfg Config) (v1.API, error) {
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.MaxIdleConnsPerHost = telemetry.GatherBudget
	if cfg.CAFile != "" {
		pem, err := os.ReadFile(cfg.CAFile)
		if err != nil {
			return nil, fmt.Errorf("prometheus.ca_file: %w", err)
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("prometheus.ca_file: %s holds no PEM certificate", cfg.CAFile)
		}
		base.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	client, err := api.NewClient(api.Config{Address: cfg.URL, Client: &http.Client{
		Transport: credentials{cfg: cfg, next: base},
		// Following a redirect would hand the credentials to whoever it names.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return nil, fmt.Errorf("prometheus.url: %w", err)
	}
	return v1.NewAPI(client), nil
}

// credentials adds the configured headers to each request.
type credentials struct {
	cfg  Config
	next http.RoundTripper
}

func (c credentials) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, value := range c.cfg.Headers {
		req.Header.Set(name, string(value))
	}
	if c.cfg.BearerToken != "" {
		req.Header.Set("Authorization", "Bearer "+string(c.cfg.BearerToken))
	}
	if c.cfg.Username != "" {
		req.SetBasicAuth(c.cfg.Username, string(c.cfg.Password))
	}
	return c.next.RoundTrip(req)
}

// A term is one PromQL expression and the receiver of each series that it returns.
type term struct {
	expr string
	take func(labels model.Metric, values curve)
}

// A batch is a number of terms that travel in one call.
type batch struct {
	purpose string
	terms   []term
}

// termLabel marks each series with the term it answers, which also keeps "or" from dropping any.
const termLabel = "agent99_term"

func (b batch) expr() string {
	parts := make([]string, len(b.terms))
	for i, t := range b.terms {
		// The line break ends a comment in the operator's own PromQL.
		parts[i] = fmt.Sprintf("label_replace(%s\n, %q, \"%d\", \"\", \"\")", t.expr, termLabel, i)
	}
	return strings.Join(parts, " or ")
}

// An answer is what came back for a batch.
type answer struct {
	batch
	series model.Matrix
	// partial holds the warnings by which Thanos, remote reads and PromQL say that data is missing.
	partial []string
	took    time.Duration
	err     error
}

// ask evaluates b at each time of g. It leaves the terms' receivers to deliver, so calls may overlap.
func (s *Source) ask(ctx context.Context, b batch, g grid) answer {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	start := time.Now()
	value, warnings, _, err := s.api.QueryRange(ctx, b.expr(), v1.Range{Start: g.start(), End: g.end, Step: g.step}, v1.WithTimeout(s.cfg.Timeout))
	a := answer{batch: b, took: time.Since(start)}
	if err != nil {
		a.err = s.explain(err)
		return a
	}
	var ok bool
	if a.series, ok = value.(model.Matrix); !ok {
		a.err = errors.New("the answer holds no series; " + checkAddress)
	}
	// Prometheus 2 lists its harmless remarks among the warnings.
	a.partial = slices.DeleteFunc(warnings, func(w string) bool { return strings.HasPrefix(w, "PromQL info") })
	return a
}

// deliver hands each series to the term that asked for it.
func (a answer) deliver(g grid) {
	for _, series := range a.series {
		if i, err := strconv.Atoi(string(series.Metric[termLabel])); err == nil && i >= 0 && i < len(a.terms) {
			a.terms[i].take(series.Metric, g.curve(series.Values))
		}
	}
}

func (a answer) call() telemetry.Call {
	call := telemetry.Call{Tool: "query_range", Purpose: a.purpose, Result: fmt.Sprintf("%d series", len(a.series)), Took: a.took}
	if a.err != nil {
		call.Result, call.Failed = a.err.Error(), true
	}
	return call
}

const checkAddress = "check prometheus.url, which ends before /api/v1 (at /prometheus for Mimir)"

// explain adds the likely fix to a failed call.
func (s *Source) explain(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer in time (prometheus.timeout is %s): %w", s.cfg.Timeout, context.DeadlineExceeded)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; set prometheus.ca_file to the authority that signed its certificate", err)
	}
	refusal, ok := errors.AsType[*v1.Error](err)
	switch {
	case !ok:
		return fmt.Errorf("%w; check prometheus.url and that the server runs", err)
	case refusal.Type == v1.ErrClient && (strings.HasSuffix(refusal.Msg, "401") || strings.HasSuffix(refusal.Msg, "403")):
		return fmt.Errorf("%w; check prometheus.bearer_token, or username and password, or the tenant in prometheus.headers", err)
	case refusal.Type == v1.ErrBadResponse || refusal.Type == v1.ErrClient && strings.HasSuffix(refusal.Msg, "404"):
		return fmt.Errorf("%w; %s", err, checkAddress)
	}
	return err
}
