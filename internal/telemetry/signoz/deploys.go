package signoz

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

const (
	maxVersions = 2000
	// minSpansBefore is how many spans other versions must have sent while one sent none, before
	// its appearance is called a deploy. With fewer, it may have been running all along.
	minSpansBefore = 10
)

// versionsSQL gives, for services that ran more than one version, each step's first span and count.
const versionsSQL = `SELECT [service, version], points, count() OVER () FROM (
  SELECT service, version, arraySort(groupArray([toFloat64(first), toFloat64(n)])) AS points, count() OVER (PARTITION BY service) AS versions FROM (
    SELECT ` + spanService + ` AS service, resources_string['service.version'] AS version,
      intDiv(toUnixTimestamp64Milli(timestamp), %[1]d) AS step, min(toUnixTimestamp64Milli(timestamp)) AS first, count() AS n
    %[2]s
    GROUP BY service, version, step)
  GROUP BY service, version)
WHERE versions > 1 ORDER BY %[3]s, service, version LIMIT %[4]d`

// sighting is the spans of one version in one step, at the time of the first.
type sighting struct {
	at      int64
	version string
	spans   int
}

// deploys reads changes of service.version.
func (r *reading) deploys(ctx context.Context) (*telemetry.Data, error) {
	rows, data, err := r.rows(ctx, "service versions", fmt.Sprintf(versionsSQL, r.step, r.spans(0), r.priority(), maxVersions), 2, 2)
	if err != nil {
		return nil, err
	}
	services := map[string][]sighting{}
	for _, x := range rows {
		for _, p := range x.points {
			services[x.labels[0]] = append(services[x.labels[0]], sighting{int64(p[0]), x.labels[1], int(p[1])})
		}
	}
	for service, sightings := range services {
		for _, d := range deploysIn(sightings, r.step) {
			data.Changes = append(data.Changes, telemetry.Change{
				Time: time.UnixMilli(d.at).UTC(), Service: service, Kind: telemetry.Deploy,
				Description: fmt.Sprintf("version %s (was %s)", d.version, cmp.Or(d.previous, "unstated")),
				Origin:      r.origin(traceExplorer, and(r.filter(service), "resource.service.version = "+filterString(d.version))),
			})
		}
	}
	slices.SortFunc(data.Changes, func(a, b telemetry.Change) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Service, b.Service))
	})
	return data, nil
}

type deploy struct {
	at                int64
	version, previous string
}

// deploysIn finds where a version of one service first appears, and where one that a deploy had
// replaced comes back. Versions that run side by side are not deploys.
func deploysIn(sightings []sighting, step int64) []deploy {
	slices.SortFunc(sightings, func(a, b sighting) int { return cmp.Compare(a.at, b.at) })
	type mark struct {
		at    int64
		total int
	}
	var deploys []deploy
	var total int
	var previous string
	last := map[string]mark{}
	for _, s := range sightings {
		before, seen := last[s.version]
		appeared := !seen && s.at/step > sightings[0].at/step
		returned := seen && len(deploys) > 0 && deploys[len(deploys)-1].previous == s.version && s.at-before.at > 4*step
		if s.version != "" && total-before.total >= minSpansBefore && (appeared || returned) {
			deploys = append(deploys, deploy{s.at, s.version, previous})
		}
		total += s.spans
		last[s.version], previous = mark{s.at, total}, s.version
	}
	return deploys
}
