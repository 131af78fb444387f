package selfmon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/bridges/otelslog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	promexporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/agent99/agent99/internal/telemetry"
)

// Monitor is the running telemetry of a process.
type Monitor struct {
	// Logger writes where the one given to Start does, and over OTLP too when that is on.
	Logger *slog.Logger
	// Metrics serves the Prometheus format.
	Metrics http.Handler
	stops   []func(context.Context) error
}

// Options say what the process is and where it logs.
type Options struct {
	Version string
	Logger  *slog.Logger
	// Deltas makes delta the default temporality over OTLP. SigNoz takes a cumulative series' first
	// sample as its base, and so would miss the first incident after each start.
	Deltas bool
}

// Start installs the global providers, in place of any before. A signal is sent over OTLP only if the
// standard OTEL_EXPORTER_OTLP variables name an endpoint for it.
func Start(ctx context.Context, o Options) (*Monitor, error) {
	if protocol := os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL"); protocol == "grpc" && exports("TRACES") {
		return nil, errors.New("OTEL_EXPORTER_OTLP_PROTOCOL is grpc, but Agent 99 sends OTLP over HTTP: set it to http/protobuf and use the collector's port 4318")
	}
	host, _ := os.Hostname() // An empty instance id is no reason not to start.
	res, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", telemetry.OwnService), attribute.String("service.version", o.Version), attribute.String("service.instance.id", host),
	), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	// To the plain logger, so that a failure to export logs is not itself exported.
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { o.Logger.Warn("could not send own telemetry", "error", err) }))
	m := &Monitor{Logger: o.Logger}
	return m, errors.Join(m.startMetrics(ctx, res, o.Deltas), m.startTraces(ctx, res), m.startLogs(ctx, res))
}

// Stop sends what is still buffered.
func (m *Monitor) Stop(ctx context.Context) (err error) {
	for _, stop := range m.stops {
		err = errors.Join(err, stop(ctx))
	}
	return err
}

func exports(signal string) bool {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")) != "" &&
		os.Getenv("OTEL_"+signal+"_EXPORTER") != "none" && os.Getenv("OTEL_SDK_DISABLED") != "true"
}

func (m *Monitor) startMetrics(ctx context.Context, res *resource.Resource, deltas bool) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := promexporter.New(promexporter.WithRegisterer(registry), promexporter.WithoutScopeInfo())
	if err != nil {
		return err
	}
	m.Metrics = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	options := []sdkmetric.Option{sdkmetric.WithResource(res), sdkmetric.WithReader(scraped)}
	if exports("METRICS") {
		var preference []otlpmetrichttp.Option
		if deltas && os.Getenv("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE") == "" {
			preference = append(preference, otlpmetrichttp.WithTemporalitySelector(sdkmetric.DeltaTemporalitySelector))
		}
		exporter, err := otlpmetrichttp.New(ctx, preference...)
		if err != nil {
			return err
		}
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	provider := sdkmetric.NewMeterProvider(options...)
	otel.SetMeterProvider(provider)
	m.stops = append(m.stops, provider.Shutdown)
	return nil
}

func (m *Monitor) startTraces(ctx context.Context, res *resource.Resource) error {
	if !exports("TRACES") {
		return nil
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(res), sdktrace.WithBatcher(exporter), sdktrace.WithIDGenerator(ids{}))
	otel.SetTracerProvider(provider)
	m.stops = append(m.stops, provider.Shutdown)
	return nil
}

func (m *Monitor) startLogs(ctx context.Context, res *resource.Resource) error {
	if !exports("LOGS") {
		return nil
	}
	exporter, err := otlploghttp.New(ctx)
	if err != nil {
		return err
	}
	provider := sdklog.NewLoggerProvider(sdklog.WithResource(res), sdklog.WithProcessor(sdklog.NewBatchProcessor(exporter)))
	plain := m.Logger.Handler()
	m.Logger = slog.New(levelOf{slog.NewMultiHandler(plain, otelslog.NewHandler(scope, otelslog.WithLoggerProvider(provider))), plain})
	m.stops = append(m.stops, provider.Shutdown)
	return nil
}

// levelOf holds Handler to the level of gate. The OTLP handler would take every level.
type levelOf struct {
	slog.Handler
	gate slog.Handler
}

func (h levelOf) Enabled(ctx context.Context, level slog.Level) bool {
	return h.gate.Enabled(ctx, level)
}

func (h levelOf) WithAttrs(attrs []slog.Attr) slog.Handler {
	return levelOf{h.Handler.WithAttrs(attrs), h.gate}
}
