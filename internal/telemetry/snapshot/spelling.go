package snapshot

import (
	"strings"

	"golang.org/x/text/unicode/norm"
)

// respell gives a service one name where files spell it differently, as "Cart" typed in changes.csv
// beside "cart" in metrics.csv. Two spellings that both have metrics are two services.
func (s *Snapshot) respell() {
	fold := func(name string) string { return strings.TrimSuffix(strings.ToLower(norm.NFKC.String(name)), ".") }
	spelling, first := map[string]string{"": ""}, map[string]string{}
	for _, m := range s.Data.Series {
		if _, ok := spelling[m.Service]; !ok {
			spelling[m.Service] = m.Service
			first[fold(m.Service)] = max(first[fold(m.Service)], m.Service)
		}
	}
	for _, name := range s.serviceNames() {
		if _, ok := spelling[*name]; !ok {
			key := fold(*name)
			if first[key] == "" {
				first[key] = *name
			}
			spelling[*name] = first[key]
		}
		*name = spelling[*name]
	}
}

// serviceNames returns every field that names a service, those that programs write before those that people type.
func (s *Snapshot) serviceNames() []*string {
	var names []*string
	d := s.Data
	for i := range d.Operations {
		names = append(names, &d.Operations[i].Service, &d.Operations[i].ParentService, &d.Operations[i].Peer)
	}
	for i := range d.Logs {
		names = append(names, &d.Logs[i].Service)
	}
	for i := range d.Series {
		names = append(names, &d.Series[i].Peer)
	}
	for i := range d.Edges {
		names = append(names, &d.Edges[i].Caller, &d.Edges[i].Callee)
	}
	for i := range d.Workloads {
		names = append(names, &d.Workloads[i].Service)
	}
	for i := range d.Changes {
		names = append(names, &d.Changes[i].Service)
	}
	for i := range s.Alerts {
		names = append(names, &s.Alerts[i].Service)
	}
	return names
}
