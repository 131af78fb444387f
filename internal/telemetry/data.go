package telemetry

import "time"

// Data is the telemetry of one investigation. Spans and logs are aggregated, so its size follows the
// number of services and not their traffic. Times inside series and buckets are Unix milliseconds.
type Data struct {
	// Source names where the data came from, as a brief should say it: "SigNoz".
	Source     string       `json:"source"`
	Range      Range        `json:"range"`
	Series     []Series     `json:"series,omitempty"`
	Edges      []Edge       `json:"edges,omitempty"`
	Operations []Operation  `json:"operations,omitempty"`
	Logs       []LogPattern `json:"logs,omitempty"`
	Changes    []Change     `json:"changes,omitempty"`
	Workloads  []Workload   `json:"workloads,omitempty"`
	// BlindSpots are sentences that say what could not be read, was empty or was cut, and why.
	BlindSpots []string `json:"blind_spots,omitempty"`
	// Calls are the requests made to the source. Each counts against CallBudget.
	Calls []Call `json:"calls,omitempty"`
}

// Origin lets a reader repeat a query.
type Origin struct {
	Query string `json:"query,omitempty"`
	// Link is an absolute URL that opens the data in the source's own UI.
	Link string `json:"link,omitempty"`
}

// Names that sources give the metrics they compute themselves. Other metrics keep the user's names.
const (
	RequestRate = "request_rate"        // requests a second
	ErrorRatio  = "error_ratio"         // failed share of requests, 0 to 1
	LatencyP50  = "latency_p50_seconds" // median request duration
	LatencyP99  = "latency_p99_seconds" // 99th percentile request duration
	Up          = "up"                  // share of instances that answer scrapes, 0 to 1
)

// Series is one metric of one service. Times ascend, values are finite, and a gap has no point.
// Counters are given as rates.
type Series struct {
	Service string `json:"service"`
	Metric  string `json:"metric"`
	// Peer is set when Service measured its own calls to Peer, rather than the requests it served.
	Peer   string    `json:"peer,omitempty"`
	Times  []int64   `json:"times"`
	Values []float64 `json:"values"`
	Origin Origin    `json:"origin,omitzero"`
}

// Edge says that Caller depends on Callee.
type Edge struct {
	Caller string `json:"caller"`
	Callee string `json:"callee"`
}

// Operation totals the spans that share a service, a name and the service and name of their parent.
// Keeping the parent preserves the shape of requests.
type Operation struct {
	Service       string `json:"service"`
	Name          string `json:"name"`
	ParentService string `json:"parent_service,omitempty"`
	ParentName    string `json:"parent_name,omitempty"`
	// Peer is the dependency that a client span called, when the span names one: "redis".
	Peer string `json:"peer,omitempty"`
	// Step is the width of a bucket in milliseconds. Buckets ascend, and empty ones are absent.
	Step    int64        `json:"step"`
	Buckets []SpanBucket `json:"buckets"`
	Origin  Origin       `json:"origin,omitzero"`
}

// SpanBucket totals the spans that started in one step. Durations are sums, in seconds.
type SpanBucket struct {
	Time   int64 `json:"time"`
	Count  int   `json:"count"`
	Errors int   `json:"errors,omitempty"`
	// OwnErrors counts failed spans with no failed child: where an error began.
	OwnErrors int     `json:"own_errors,omitempty"`
	Duration  float64 `json:"duration"`
	// Self is the time not spent in child spans.
	Self float64 `json:"self"`
	// Children counts direct child spans.
	Children int `json:"children,omitempty"`
}

// LogPattern counts the log lines of one service that share a template.
type LogPattern struct {
	Service  string `json:"service"`
	Template string `json:"template"`
	Example  string `json:"example,omitempty"`
	// Error is true for lines logged as errors or worse.
	Error bool `json:"error,omitempty"`
	// Step is the width of a bucket in milliseconds. Buckets ascend, and empty ones are absent.
	Step    int64       `json:"step"`
	Buckets []LogBucket `json:"buckets"`
	Origin  Origin      `json:"origin,omitzero"`
}

// LogBucket counts the lines in one step.
type LogBucket struct {
	Time  int64 `json:"time"`
	Count int   `json:"count"`
}

// ChangeKind says what was changed.
type ChangeKind string

// The kinds of change.
const (
	Deploy       ChangeKind = "deploy"
	ConfigChange ChangeKind = "config"
)

// Change is something that people did to a service.
type Change struct {
	Time        time.Time  `json:"time"`
	Service     string     `json:"service"`
	Kind        ChangeKind `json:"kind"`
	Description string     `json:"description,omitempty"`
	Origin      Origin     `json:"origin,omitzero"`
}

// Condition is the state of a service's containers.
type Condition string

// The conditions of a workload.
const (
	Running      Condition = "running"
	Paused       Condition = "paused"
	Exited       Condition = "exited"
	OOMKilled    Condition = "oom_killed"
	CrashLooping Condition = "crash_looping"
)

// Workload is what Docker or Kubernetes says of a service now.
type Workload struct {
	Service   string    `json:"service"`
	Condition Condition `json:"condition"`
	// Since is zero when the platform does not record it.
	Since time.Time `json:"since,omitzero"`
	// Host is the node that it runs on, where known. Services on one host can starve each other.
	Host   string `json:"host,omitempty"`
	Detail string `json:"detail,omitempty"`
	Origin Origin `json:"origin,omitzero"`
}

// Call is one request to a source, for the activity feed.
type Call struct {
	Tool string `json:"tool"`
	// Purpose says in a few words what was asked: "error logs by service".
	Purpose string `json:"purpose"`
	// Result says in a few words what came back, or why nothing did.
	Result string        `json:"result"`
	Failed bool          `json:"failed,omitempty"`
	Took   time.Duration `json:"took"`
}
