package telemetry

// Health checks and scrapes succeed when real requests fail or none arrives, so sources do not count
// them as traffic. These patterns match a whole name, and need no escaping in any query language.
const (
	ProbeRoutes = `/(health|healthz|healthcheck|ready|readyz|live|livez|ping|metrics|actuator/(health.*|prometheus))`
	ProbeRPC    = `grpc[.]health[.]v1[.]Health`
	ProbeSpans  = `(GET |HEAD )?` + ProbeRoutes + `|/?` + ProbeRPC + `/.*`
)
