package verify

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agent99/agent99/internal/alert"
)

// illBaseline is the error rate above which the time before the onset was no time of health.
const illBaseline = 0.1

// Words in an alert's name that say what it watches.
var (
	aboutRequests = []string{
		"error", "5xx", "500", "request", "success", "availability", "latency", "slow", "duration", "timeout", "response", "apdex",
		"p50", "p90", "p95", "p99", "slo", "burn",
	}
	aboutOutage      = []string{"down", "unreachable", "unavailable"}
	aboutOtherThings = []string{
		"disk", "storage", "filesystem", "volume", "inode", "memory", "cpu", "cert", "certificate", "tls", "queue", "consumer", "backlog",
		"backup", "replica", "replication", "job", "log",
	}
)

var word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`5[xX]{2}|[pP][0-9]+|[0-9]+|[A-Z]?[a-z]+|[A-Z]+`) })

// acronymEnd finds where a word follows an acronym, as in HTTPErrors.
var acronymEnd = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([A-Z])([A-Z][a-z])`) })

func mentions(a alert.Alert, words []string) bool {
	return slices.ContainsFunc(word().FindAllString(acronymEnd().ReplaceAllString(a.Name, "$1 $2"), -1), func(w string) bool {
		w = strings.ToLower(w)
		return w != strings.ToLower(a.Service) && (slices.Contains(words, w) || slices.Contains(words, strings.TrimSuffix(w, "s")))
	})
}

// AboutRequests reports whether an alert's name says that it watches errors or latency.
func AboutRequests(a alert.Alert) bool {
	return !a.NoData && mentions(a, aboutRequests) && !mentions(a, aboutOtherThings)
}

// shows reports whether green windows prove that the condition of a is over.
func (v Verifier) shows(p Progress, green []string, a alert.Alert) bool {
	if a.Service != "" && !slices.Contains(green, a.Service) || p.Baseline[a.Service].ErrorRate() > illBaseline {
		return false
	}
	silent := func(service string) bool {
		return p.During[service].Requests < trafficFloor*v.expected(p, service)*p.Ill.To.Sub(p.Ill.From).Seconds()/v.Config.Window.Seconds()
	}
	if !AboutRequests(a) {
		// Traffic shows a whole service to be up again, but not one instance of several.
		return !a.NoData && mentions(a, aboutOutage) && silent(a.Service)
	}
	return slices.ContainsFunc(p.Services, func(service string) bool {
		before, during := p.Baseline[service], p.During[service]
		return silent(service) || v.failing(before, during) || slow(before, during)
	})
}
