package telemetry

import "slices"

// OwnService is the name under which Agent 99 reports its own telemetry.
const OwnService = "agent99"

// Concerns reports whether a service's telemetry is evidence for alerts on the given services. Agent 99
// gets busy whenever an incident starts, so it is no suspect in others' incidents. Nor are they in its
// own: one of them is usually failing at the time.
func Concerns(alerting []string, service string) bool {
	if service == OwnService {
		return slices.Contains(alerting, OwnService)
	}
	return !slices.Equal(alerting, []string{OwnService})
}

// Narrow drops the telemetry that does not concern alerts on the given services.
func (d *Data) Narrow(alerting []string) {
	foreign := func(service string) bool { return !Concerns(alerting, service) }
	d.Series = slices.DeleteFunc(d.Series, func(s Series) bool { return foreign(s.Service) })
	d.Operations = slices.DeleteFunc(d.Operations, func(o Operation) bool { return foreign(o.Service) })
	d.Logs = slices.DeleteFunc(d.Logs, func(p LogPattern) bool { return foreign(p.Service) })
	d.Changes = slices.DeleteFunc(d.Changes, func(c Change) bool { return foreign(c.Service) })
	d.Workloads = slices.DeleteFunc(d.Workloads, func(w Workload) bool { return foreign(w.Service) })
	d.Edges = slices.DeleteFunc(d.Edges, func(e Edge) bool { return foreign(e.Caller) || foreign(e.Callee) })
}
