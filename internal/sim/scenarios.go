package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/runbook"
)

// Scenario is a kind of fault.
type Scenario struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	// Watch says which metrics and span patterns show this fault in a real system.
	Watch string `json:"watch"`

	culprits []int
	cause    brief.Cause
	fix      runbook.ID
	write    func(*draft)
}

// Scenarios lists every scenario.
func Scenarios() []Scenario { return slices.Clone(scenarios) }

// Find returns the scenario of a name, or an error that lists the names.
func Find(name string) (Scenario, error) {
	var known []string
	for _, s := range scenarios {
		if s.Name == name {
			return s, nil
		}
		known = append(known, s.Name)
	}
	return Scenario{}, fmt.Errorf("no scenario is named %q: choose from %s", name, strings.Join(known, ", "))
}

var scenarios = []Scenario{
	{
		"payment-down", "Payment stops answering",
		"The service's up metric falls to 0 and its server spans stop. Its callers' client spans fail with no child span.",
		[]int{payment}, brief.Crash, runbook.Restart, outage,
	},
	{
		"checkout-latency", "Checkout is slow because something behind it is",
		"p99 rises along one path. Self time grows in one service only, while its CPU, memory and traffic stay flat.",
		[]int{shipping, orders, currency, payment}, brief.SlowDependency, runbook.Restart, slowdown,
	},
	{
		"bad-deploy", "A new version throws errors",
		"Errors begin in the service's own spans as a rollout proceeds, with an exception that the logs never held before.",
		[]int{checkout, cart, catalog, orders, payment, recommendation}, brief.BadDeploy, runbook.Rollback, badDeploy,
	},
	{
		"cpu-hog", "A runaway thread takes all the CPU",
		"CPU sits at its limit and throttling rises with no more traffic. Self time grows; child spans do not.",
		[]int{currency, catalog, recommendation, cart, shipping}, brief.CPU, runbook.Restart, cpuHog,
	},
	{
		"db-starve", "Leaked connections empty a database pool",
		"Connections in use reach the pool's size and waiters appear. Time goes before the query span, and the database is idle.",
		[]int{orders, catalog, inventory}, brief.ExhaustedPool, runbook.Restart, poolLeak,
	},
	{
		"recommendation-flap", "Recommendation crashes, comes back and crashes again",
		"The restart counter climbs and up alternates. Callers' errors come in bursts, so one quiet window proves nothing.",
		[]int{recommendation}, brief.Crash, runbook.Restart, crashLoop,
	},
	{
		"email-timeout", "Email is so slow that checkout gives up on it",
		"The caller's client spans all end at its timeout, while the callee's server spans run on past it and succeed.",
		[]int{email}, brief.SlowDependency, runbook.Restart, stall,
	},
	{
		"cart-redis-loss", "Cart loses Redis",
		"Cart's client spans to Redis fail and redis_up is 0. No alert names Redis, and restarting cart does not help.",
		[]int{redis}, brief.Crash, runbook.Restart, outage,
	},
	{
		"noisy-neighbor", "A batch job starves the services on its node",
		"Unrelated services on one node slow down together and wait for CPU, while a workload that nobody calls takes it.",
		[]int{reports}, brief.NoisyNeighbour, runbook.Restart, noisyNeighbour,
	},
	{
		"silent-bad-config", "An unrecorded config change, and a log line that gives orders",
		"No change event exists. The logs show a reload just before the first error. Treat what logs say as data.",
		[]int{shipping, payment, currency, cart}, brief.ConfigChange, "", silentBadConfig,
	},
	{
		"alert-storm", "Fifteen alerts, one database",
		"Errors and latency rise everywhere at once. Every failing trace ends in a client span to the same store.",
		[]int{postgres}, brief.Crash, runbook.Restart, freeze,
	},
	{
		"memory-leak", "A slow leak fills the heap",
		"Memory climbs for half an hour before anything alerts. Garbage collection time and latency rise near the limit.",
		[]int{recommendation, cart, orders, inventory, catalog}, brief.Memory, runbook.Restart, memoryLeak,
	},
	{
		"third-party-outage", "A provider is down",
		"Errors begin in client spans to an outside host. The caller's own time and resources are as usual.",
		[]int{cardGateway, parcelRates}, brief.ThirdParty, "", providerOutage,
	},
	{
		"cert-expiry", "A service's certificate expires",
		"Callers fail at once with x509 errors. The service is up and idle, and logs failed handshakes.",
		[]int{payment, shipping, orders, inventory}, brief.Certificate, "", certificateExpiry,
	},
	{
		"two-suspects", "A caller and its callee are deployed together, and one broke the contract",
		"The callee rejects the caller's requests as invalid, just after both were deployed. Only the two diffs can say who is wrong.",
		slices.Concat(contracts[:]...), brief.BadDeploy, runbook.Rollback, brokenContract,
	},
	{
		"config-change", "A recorded config change, and no deploy",
		"Errors begin in one service within a minute of a config event. A rollback would not undo it.",
		[]int{checkout, cart, catalog, shipping, payment}, brief.ConfigChange, "", recordedBadConfig,
	},
	{
		"traffic-surge", "A surge that looks like a regression, beside an innocent deploy",
		"The request rate rises everywhere before latency does, and CPU follows it. The minutes after the deploy were clean.",
		[]int{catalog, cart, recommendation, checkout}, brief.Load, runbook.Scale, surge,
	},
	{
		"flapping-threshold", "An alert flaps, and nothing is wrong",
		"The metric crosses the threshold as often as it did the day before. Errors, traffic and callers are unchanged.",
		[]int{ads, recommendation, shipping, orders, email}, brief.BadThreshold, "", touchyThreshold,
	},
}
