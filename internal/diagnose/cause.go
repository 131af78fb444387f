package diagnose

import (
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

// Words by which log lines name a cause. They never change the ranking: they only choose among the
// kinds of cause of a service that has been ranked already.
const (
	certificateWords = "x 509,certificate,tls handshake,ssl handshake"
	memoryWords      = "out of memory,memory error,oom*,heap space,cannot allocate memory"
	poolWords        = "pool,acquire connection,too many connections,too many clients,connection is not available"
	diskWords        = "no space left,disk full,disk quota,enospc"
	configWords      = "config*,settings,feature flag"
	reloadWords      = "reload*,changed,updated,applied,refreshed"
	refusedWords     = "connection refused,econnrefused,no route to host,no such host,no healthy upstream"
)

// logs returns the strongest finding of a kind whose text holds words from each list, or nil.
func (s *service) logs(k kind, lists ...string) *finding {
	for _, f := range s.findings {
		if f.kind != k || k == errorLog && f.weight < notable {
			continue
		}
		if text := words(f.name); !slices.ContainsFunc(lists, func(list string) bool { return !says(text, list) }) {
			return f
		}
	}
	return nil
}

// complaint returns an error line with the words, from the service or from a caller that names it.
func (s *service) complaint(list string) *finding {
	if f := s.logs(errorLog, list); f != nil {
		return f
	}
	for _, caller := range s.callers {
		if f := caller.logs(errorLog, list); f != nil && (caller.blames == s || strings.Contains(f.name, s.name)) {
			return f
		}
	}
	return nil
}

// cause names the kind of fault, were the service its origin, and the finding that says so.
func (in *incident) cause(s *service) (brief.Cause, *finding) {
	change, fit := in.lastChange(s)
	gone := s.best(stopped, up, silence, restarts, noData)
	if gone != nil && gone.weight < notable {
		gone = nil
	}
	resource, used := s.resourceCause()
	load := s.best(traffic)
	switch certificate, reload := s.complaint(certificateWords), s.logs(newLog, configWords, reloadWords); {
	case certificate != nil && gone == nil && s.has(unanswered, failures, rejected) >= notable && fit < 0.5:
		return brief.Certificate, certificate
	case len(s.starves) > 0:
		return brief.NoisyNeighbour, used
	case load != nil && load.weight >= notable && gone == nil && s.has(latency, selfTime, throttling) >= notable && !in.retried(s, load):
		return brief.Load, load
	case fit >= 0.5 && !s.frozen():
		return changeCause(change), nil
	case s.outside():
		return brief.ThirdParty, nil
	case gone != nil && (strings.Contains(gone.name, oomText) || s.has(memory) >= 2*notable || s.logs(errorLog, memoryWords) != nil && s.has(memory) >= notable):
		return brief.Memory, gone
	case gone != nil:
		return brief.Crash, gone
	case reload != nil:
		return brief.ConfigChange, reload
	case resource != brief.Unknown:
		return resource, used
	case fit >= 0.1:
		return changeCause(change), nil
	}
	return s.symptomCause()
}

// retried reports whether the traffic rose only after the trouble began, as retries make it.
func (in *incident) retried(s *service, load *finding) bool {
	trouble := s.best(latency, selfTime, failures, ownErrors)
	return trouble != nil && load.onset > trouble.onset+2*in.step
}

// frozen is true of a paused container, which no change to its code brings about.
func (s *service) frozen() bool {
	f := s.best(stopped)
	return f != nil && strings.HasPrefix(f.name, pausedText)
}

func changeCause(c telemetry.Change) brief.Cause {
	if c.Kind == telemetry.ConfigChange {
		return brief.ConfigChange
	}
	return brief.BadDeploy
}

// resourceCause returns the resource that ran short, if one did.
func (s *service) resourceCause() (brief.Cause, *finding) {
	cause, best := brief.Unknown, 1.5*notable
	var why *finding
	for _, r := range []struct {
		cause brief.Cause
		kinds []kind
		words string
	}{
		{brief.CPU, []kind{cpu}, ""},
		{brief.Memory, []kind{memory}, memoryWords},
		{brief.Disk, []kind{disk}, diskWords},
		{brief.ExhaustedPool, []kind{pool, sockets}, poolWords},
	} {
		f := s.best(r.kinds...)
		if f == nil {
			continue
		}
		weight := f.weight
		switch {
		case r.cause == brief.CPU:
			weight += s.has(throttling) / 4
		case f.weight >= notable && (f.creeping || s.logs(errorLog, r.words) != nil):
			// A leak drives the collector, and the collector drives the CPU.
			weight *= 2
		}
		if weight > best {
			cause, best, why = r.cause, weight, f
		}
	}
	return cause, why
}

// symptomCause is for a service of which only the symptoms are known.
func (s *service) symptomCause() (brief.Cause, *finding) {
	slow, failing := s.has(latency, selfTime, transit, packetLoss), s.has(failures, ownErrors, rejected, errorLog, lostLog, lostCalls)
	failure := s.best(failures)
	// Nearly every call fails, and only the callers can say so.
	mute := failure != nil && failure.observer != s && failure.unit.symbol == "ratio" && failure.share() > 0.9
	switch {
	case s.has(unanswered) >= notable || mute:
		return brief.Crash, s.complaint(refusedWords)
	case s.logs(errorLog, poolWords) != nil && slow >= notable:
		return brief.ExhaustedPool, s.logs(errorLog, poolWords)
	case s.logs(errorLog, diskWords) != nil && s.has(failures, ownErrors) >= notable:
		return brief.Disk, s.logs(errorLog, diskWords)
	case max(slow, failing) < notable:
		return brief.Unknown, nil
	case slow >= 0.6*failing:
		return brief.SlowDependency, nil
	default:
		return brief.Errors, nil
	}
}

// outside reports whether the service is someone else's: only its callers know of it, and by a
// public host name.
func (s *service) outside() bool {
	host, _, _ := strings.Cut(strings.ToLower(s.name), ":")
	labels := strings.Split(host, ".")
	last := labels[len(labels)-1]
	if s.reports || len(labels) < 2 || strings.Trim(last, "abcdefghijklmnopqrstuvwxyz") != "" {
		return false
	}
	private := slices.Contains([]string{"local", "internal", "svc", "lan", "localdomain", "consul", "corp"}, last)
	return !private && (len(labels) > 2 || slices.Contains([]string{"com", "net", "org", "io", "co", "ai", "dev"}, last))
}
