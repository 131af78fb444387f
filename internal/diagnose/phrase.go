package diagnose

import (
	"fmt"
	"strings"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

const (
	oomText    = "was killed for running out of memory"
	pausedText = "is paused"
)

func conditionText(w telemetry.Workload) string {
	text, ok := map[telemetry.Condition]string{
		telemetry.Paused: pausedText, telemetry.Exited: "has exited", telemetry.OOMKilled: oomText, telemetry.CrashLooping: "is crash-looping",
	}[w.Condition]
	if !ok {
		text = "is " + string(w.Condition)
	}
	if w.Detail != "" {
		text += " (" + w.Detail + ")"
	}
	return text
}

// symptoms name each kind of finding without its numbers, so that incidents can be compared.
var symptoms = [kinds]string{
	other: "metric up", latency: "latency up", failures: "errors up", traffic: "traffic up", outboundLatency: "outbound latency up",
	cpu: "cpu up", throttling: "cpu throttled", cpuWait: "waiting for cpu", memory: "memory up", garbage: "garbage collection up",
	disk: "disk up", pool: "pool filling", sockets: "connections up", inFlight: "work in flight up", packetLoss: "packet loss up",
	hostResource: "host busy", up: "health check failing", restarts: "restarting", silence: "metrics stopped", stopped: "not running",
	noData: "no data", selfTime: "self time up", transit: "time in transit up", ownErrors: "errors begin here",
	unanswered: "calls unanswered", rejected: "calls fail at the caller", lostCalls: "requests end early",
	errorLog: "error log surging", lostLog: "log line missing", newLog: "new log line",
}

var metricLabels = map[string]string{
	telemetry.RequestRate: "request rate", telemetry.ErrorRatio: "error rate", telemetry.LatencyP50: "median latency", telemetry.LatencyP99: "p99 latency",
}

// measured names what a gauge measures: "payment p99 latency".
func (f *finding) measured() string {
	label := f.name
	if known, ok := metricLabels[f.name]; ok {
		label = known
	}
	switch {
	case f.kind == selfTime:
		return fmt.Sprintf("%s's own time in %s", f.subject.name, f.name)
	case f.kind == transit:
		return fmt.Sprintf("time between %s and %s, spent in neither,", f.observer.name, f.subject.name)
	case f.unit.spans && f.kind == latency:
		label = "mean duration of " + f.name
	case f.unit.spans:
		label = "error rate of " + f.name
	}
	if f.observer != f.subject {
		return fmt.Sprintf("%s %s, as %s sees it,", f.subject.name, label, f.observer.name)
	}
	return f.subject.name + " " + label
}

// text says what was found, as an SRE would.
func (f *finding) text() string {
	name, at := f.subject.name, clock(f.onset)
	before, after := f.unit.format(f.before), f.unit.format(f.after)
	switch f.kind {
	case stopped:
		return name + " " + f.name
	case silence:
		if f.name != "" {
			return fmt.Sprintf("%s reported no metrics from %s to %s, while other services went on", name, at, f.name)
		}
		return fmt.Sprintf("%s stopped reporting metrics at %s, while other services went on", name, at)
	case noData:
		return fmt.Sprintf("alert %s fired because %s sent no data", f.name, name)
	case restarts:
		return fmt.Sprintf("%s restarted at %s (%s)", name, at, f.name)
	case ownErrors:
		return fmt.Sprintf("errors begin in %s: %s of %s spans fail with no failing child since %s (%s before)", name, after, f.name, at, before)
	case unanswered:
		return fmt.Sprintf("%s of %s's calls to %s fail and leave no span there, since %s (%s before)", after, f.observer.name, name, at, before)
	case rejected:
		return fmt.Sprintf("%s of %s's calls to %s fail though %[3]s records no error, since %s (%s before)", after, f.observer.name, name, at, before)
	case lostCalls:
		return fmt.Sprintf("%s's requests end early: %s happens %s times a request, down from %s", name, f.name, figure(f.after), figure(f.before))
	case errorLog:
		if f.before == 0 {
			return fmt.Sprintf("%s logs a new error %s times a minute since %s: %s", name, figure(60*f.after), at, quote(f.name))
		}
		return fmt.Sprintf("%s logs an error %s times a minute since %s, up from %s: %s", name, figure(60*f.after), at, figure(60*f.before), quote(f.name))
	case lostLog:
		if f.after == 0 {
			return fmt.Sprintf("%s stopped writing a line at %s, while the line that came with it goes on: %s", name, at, quote(f.name))
		}
		return fmt.Sprintf("%s writes a line %.0f%% less often, while the line that came with it goes on: %s", name, 100*(1-f.after/f.before), quote(f.name))
	case newLog:
		return fmt.Sprintf("%s first logged at %s: %s", name, at, quote(f.name))
	}
	switch {
	case f.creeping:
		return fmt.Sprintf("%s has climbed steadily from %s to %s since %s", f.measured(), before, after, at)
	case f.unit.fallsFrom > 0:
		return fmt.Sprintf("%s fell from %s to %s at %s", f.measured(), before, after, at)
	default:
		return fmt.Sprintf("%s rose from %s to %s at %s", f.measured(), before, after, at)
	}
}

func (f *finding) steadyText() string {
	return fmt.Sprintf("%s stayed at about %s", f.measured(), f.unit.format(f.after))
}

func (f *finding) dayBeforeText() string {
	then, now := f.levels()
	return fmt.Sprintf("%s stayed at about %s, and was %s the day before", f.measured(), f.unit.format(now), f.unit.format(then))
}

// quote sets a log line apart from our own words, and cuts a long one.
func quote(line string) string {
	const most = 200
	runes := []rune(strings.Join(strings.Fields(line), " "))
	if len(runes) > most {
		runes = append(runes[:most], '…')
	}
	return "“" + strings.NewReplacer("“", `"`, "”", `"`).Replace(string(runes)) + "”"
}

func changeText(c telemetry.Change) string {
	what := "deploy"
	if c.Kind == telemetry.ConfigChange {
		what = "config change"
	}
	if c.Description == "" {
		return what
	}
	return what + " " + quote(c.Description)
}

// statements say each cause. The first verb is the service.
var statements = map[brief.Cause]string{
	brief.BadDeploy:      "%s broke with its latest deploy",
	brief.ConfigChange:   "%s broke with a change to its config",
	brief.Crash:          "%s is down or not answering",
	brief.CPU:            "%s is short of CPU",
	brief.Memory:         "%s is running out of memory",
	brief.ExhaustedPool:  "%s has run out of connections",
	brief.SlowDependency: "%s, or the network to it, has become slow",
	brief.Load:           "%s has more traffic than it can serve",
	brief.ThirdParty:     "%s, an outside service, is failing",
	brief.NoisyNeighbour: "%s is starving the services on its host",
	brief.Certificate:    "%s has a certificate that its callers refuse",
	brief.Disk:           "%s is held up by its disk",
	brief.Errors:         "%s is failing or cutting requests short in its own code",
	brief.Unknown:        "%s changed slightly around the onset",
}

// list joins names, and counts those beyond the third.
func list(names []string) string {
	const most = 3
	switch n := len(names); {
	case n > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), n-most)
	case n > 1:
		return strings.Join(names[:n-1], ", ") + " and " + names[n-1]
	}
	return strings.Join(names, "")
}

// chart thins a finding's points to those that a page can draw.
func (f *finding) chart() *brief.Chart {
	const most = 60
	if f.plot == nil {
		return nil
	}
	times, values := f.plot()
	c, n := &brief.Chart{Unit: f.unit.symbol}, min(len(times), most)
	for i := range n {
		from, to := i*len(times)/n, (i+1)*len(times)/n
		mean := 0.0
		for _, v := range values[from:to] {
			mean += v / float64(to-from)
		}
		c.Times, c.Values = append(c.Times, times[to-1]), append(c.Values, mean*f.unit.factor)
	}
	return c
}
