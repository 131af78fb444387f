package prometheus

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/telemetry"
)

// versions finds deploys: the times at which a service began to report a version or run an image.
type versions struct {
	*view
	tracks map[trackKey]*track
}

// A trackKey separates a service's version from the image of each of its containers.
type trackKey struct{ service, what, container string }

// A track holds when each version was present.
type track struct {
	present map[string]curve
	query   string
}

var podImages = resource{metric: "kube_pod_container_info"}

func newVersions(v *view) *versions { return &versions{view: v, tracks: map[trackKey]*track{}} }

func (vs *versions) terms() []term {
	// The version is on target_info, or on every series when resource attributes are promoted.
	names := []string{targetInfo}
	for _, f := range vs.heldFamilies(false) {
		names = append(names, f.count())
	}
	versioned := func(matchers, by []string) string {
		series := anyMetric(names, append(matchers, `service_version!=""`, vs.matchers(true))...)
		by = slices.Concat(by, []string{"service_version"})
		// Grouping first lets the series of different metrics pass through operators that drop their names.
		return aggregate("group", by, vs.scoped(aggregate("group", distinct(slices.Concat(by, []string{"job", "instance", "exported_job", "exported_instance"})), series)))
	}
	return []term{
		{versioned(nil, vs.byService), func(labels model.Metric, values curve) {
			vs.record(trackKey{service: vs.nameByLabels(labels), what: "version"}, label(labels, "service_version"), values, versioned(vs.pinned(labels, vs.byService...)))
		}},
		{aggregate("group", append(slices.Clone(containerLabels), "image"), withWorkload(vs.read(podImages, `image!=""`))), func(labels model.Metric, values curve) {
			query := aggregate("count", []string{"image"}, vs.read(podImages, vs.pinnedContainer(labels)...))
			vs.record(trackKey{vs.containerService(labels), "image", label(labels, "container")}, label(labels, "image"), values, query)
		}},
	}
}

func (vs *versions) record(key trackKey, version string, values curve, query string) {
	if key.service == "" {
		return
	}
	if vs.tracks[key] == nil {
		vs.tracks[key] = &track{present: map[string]curve{}, query: query}
	}
	present := vs.tracks[key].present
	present[version] = present[version].merge(values, higher)
}

func (vs *versions) report(data *telemetry.Data) {
	for key, t := range vs.tracks {
		for _, a := range t.arrivals(vs.grid.size) {
			data.Changes = append(data.Changes, telemetry.Change{
				Time: vs.grid.time(a.at), Service: key.service, Kind: telemetry.Deploy, Origin: vs.origin(t.query),
				Description: fmt.Sprintf("%s %s (was %s)", key.what, a.version, strings.Join(a.before, ", ")),
			})
		}
	}
	slices.SortFunc(data.Changes, func(a, b telemetry.Change) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Service, b.Service), cmp.Compare(a.Description, b.Description))
	})
}

type arrival struct {
	at      int
	version string
	before  []string
}

// arrivals are the versions that appeared while another was, or had last been, running. A version
// that returns after an outage is no deploy, and nor is one of two that missed a scrape: a version
// counts as gone only once it has been absent for a few steps while another ran.
func (t *track) arrivals(size int) []arrival {
	const patience = 3
	var found []arrival
	all := slices.Sorted(maps.Keys(t.present))
	absences := map[string]int{} // of the versions that count as running
	for i := range size {
		now := slices.DeleteFunc(slices.Clone(all), func(version string) bool { return !t.present[version].has(i) })
		if len(now) == 0 {
			continue
		}
		for _, version := range now {
			if _, running := absences[version]; !running && len(absences) > 0 {
				found = append(found, arrival{i, version, slices.Sorted(maps.Keys(absences))})
			}
		}
		for version := range absences {
			if absences[version]++; absences[version] >= patience {
				delete(absences, version)
			}
		}
		for _, version := range now {
			absences[version] = 0
		}
	}
	return found
}
