package runbook

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

// Names in these messages come from telemetry and end up in a config file, so they are quoted:
// what %q writes is also a YAML string.

func unsettled(b *brief.Brief) string {
	if b != nil && b.Verdict == brief.NotAnOutage {
		return "The evidence shows no outage, so there is nothing to fix."
	}
	return "The evidence does not single out a cause."
}

func noRunbook(top brief.Hypothesis) string {
	return fmt.Sprintf("No built-in runbook fixes this on %s (%s). A runbook of your own can: add it under `runbooks` with `causes: [%s]`.",
		top.Service, top.Cause.Label(), top.Cause)
}

func noTarget(s Scope, top brief.Hypothesis) string {
	missing := top.Service + " has no target"
	if env := s.Environment.String(); env != "" {
		missing += " in " + env
	}
	ids, lines := fixing(BuiltIn, top.Cause), scoped(s, Binding{Service: top.Service})
	if len(ids) == 0 {
		return fmt.Sprintf("%s %s, which would name that runbook:%s", noRunbook(top), missing, targetYAML(append(lines, "runbooks: [NAME]")))
	}
	if s.Environment.Namespace == "" {
		lines = append(lines, fmt.Sprintf("docker: {container: %q}", top.Service))
	} else {
		lines = append(lines, fmt.Sprintf("kubernetes: {namespace: %q, deployment: %q}", s.Environment.Namespace, top.Service))
	}
	if ids[0] == Scale {
		lines = append(lines, "scale: {max_replicas: 4}")
	}
	return fmt.Sprintf("%s. To allow %s, add this to the config, with the workload's real name:%s", missing, ids[0], targetYAML(lines))
}

func outOfScope(s Scope, b Binding) string {
	return fmt.Sprintf("%s does not alert in this incident, and its target is not declared for a service that does. To allow a fix, give its target this `for`:%s",
		b.Service, targetYAML(scoped(s, b)))
}

func notAllowed(s Scope, b Binding, top brief.Hypothesis) string {
	wanted := fixing(BuiltIn, top.Cause)
	if len(wanted) == 0 {
		return noRunbook(top)
	}
	var ids []ID
	for _, d := range b.allowed() {
		ids = append(ids, d.ID)
	}
	lines := append(scoped(s, b), "runbooks: "+listYAML(append(ids, wanted[0])))
	return fmt.Sprintf("The config does not allow %s on %s. To allow it, give its target these `runbooks`:%s", wanted[0], b.Service, targetYAML(lines))
}

// scoped returns the lines of a target that put b in the scope.
func scoped(s Scope, b Binding) []string {
	lines := []string{fmt.Sprintf("service: %q", b.Service)}
	if !s.holds(b) {
		names := []string{"*"} // The only way to answer an alert that names no service.
		if len(s.Services) > 0 {
			names = append(slices.Clone(b.For), s.Services[0])
		}
		lines = append(lines, "for: "+listYAML(names))
	}
	if s.Environment != (telemetry.Environment{}) {
		var fields []string
		for _, f := range [][2]string{{"name", s.Environment.Name}, {"cluster", s.Environment.Cluster}, {"namespace", s.Environment.Namespace}} {
			if f[1] != "" {
				fields = append(fields, fmt.Sprintf("%s: %q", f[0], f[1]))
			}
		}
		lines = append(lines, "environment: {"+strings.Join(fields, ", ")+"}")
	}
	return lines
}

func listYAML[T ~string](items []T) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = fmt.Sprintf("%q", item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func targetYAML(lines []string) string {
	return "\n\ntargets:\n  - " + strings.Join(lines, "\n    ")
}
