package tools

import (
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/brief"
)

// FromLogs reports whether evidence rests on log text, which anyone who can reach a service may write.
func FromLogs(e brief.Evidence) bool {
	kind, _, _ := strings.Cut(e.Symptom, ":")
	return slices.ContainsFunc(strings.Fields(kind), func(word string) bool { return word == "log" || word == "logs" })
}

// signs are words of which a symptom holds one when it bears on a cause.
var signs = map[brief.Cause][]string{
	brief.BadDeploy:      {"deploy"},
	brief.ConfigChange:   {"config"},
	brief.Crash:          {"workload", "up down", "restart", "crash", "unreachable", "refused", "panic", "health check", "not running", "unanswered", "stopped"},
	brief.CPU:            {"cpu", "throttl"},
	brief.Memory:         {"mem", "oom", "heap", "rss", "garbage"},
	brief.ExhaustedPool:  {"pool", "connection"},
	brief.SlowDependency: {"latency", "duration", "slow", "timeout", "timed out", "network", "self time", "transit", "packet"},
	brief.Load:           {"request_rate up", "request rate up", "requests up", "traffic up", "rate limit", "queue"},
	brief.ThirdParty:     {"error", "latency", "upstream", "provider"},
	brief.NoisyNeighbour: {"cpu", "throttl", "steal", "host busy"},
	brief.Certificate:    {"cert", "tls", "x509"},
	brief.Disk:           {"disk", "no space", "filesystem", "iowait"},
	brief.Errors:         {"error", "exception", "fail", "missing", "end early"},
}

// Shows reports whether evidence is of the kind that a cause would leave. A log line that speaks of
// a deploy or a config change is no record of one.
func Shows(e brief.Evidence, cause brief.Cause) bool {
	if FromLogs(e) && (cause == brief.BadDeploy || cause == brief.ConfigChange) {
		return false
	}
	symptom := strings.ToLower(e.Symptom)
	return slices.ContainsFunc(signs[cause], func(sign string) bool { return strings.Contains(symptom, sign) })
}

// Denies reports whether evidence looked for the signs of a cause and found no change.
func Denies(e brief.Evidence, cause brief.Cause) bool {
	text := strings.ToLower(strings.ReplaceAll(e.Text, e.Service, ""))
	return e.Symptom == "" && slices.ContainsFunc(signs[cause], func(sign string) bool {
		return strings.Contains(text, strings.TrimSuffix(sign, " up"))
	})
}
