package signoz

import (
	"encoding/json"
	"net/url"
	"strconv"

	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/telemetry"
)

// explorer is one of SigNoz's search pages.
type explorer struct {
	signal, path string
	// perMilli is how many of the page's time units make a millisecond.
	perMilli int64
}

var (
	traceExplorer  = explorer{"traces", "/traces-explorer", 1e6}
	logExplorer    = explorer{"logs", "/logs/logs-explorer", 1}
	metricExplorer = explorer{"metrics", "/metrics-explorer/explorer", 1}
)

// search is the state of an explorer, as its address holds it.
type search struct {
	QueryType string `json:"queryType"`
	Builder   struct {
		QueryData     [1]searchQuery `json:"queryData"`
		QueryFormulas [0]struct{}    `json:"queryFormulas"`
	} `json:"builder"`
}

type searchQuery struct {
	DataSource   string         `json:"dataSource"`
	Filter       expression     `json:"filter"`
	Aggregations []searchMetric `json:"aggregations,omitempty"`
}

type searchMetric struct {
	MetricName string `json:"metricName"`
}

// origin gives a filter that a reader can paste into an explorer, and a link that opens it there.
func (r *reading) origin(page explorer, filter string, metrics ...searchMetric) telemetry.Origin {
	// Once escaped into a link, a secret could no longer be recognised.
	filter = secret.Mask(filter)
	o := telemetry.Origin{Query: page.signal + " where " + filter}
	for _, m := range metrics {
		o.Query = m.MetricName + " where " + filter
	}
	if r.publicURL == "" {
		return o
	}
	s := search{QueryType: "builder"}
	s.Builder.QueryData[0] = searchQuery{page.signal, expression{filter}, metrics}
	state, _ := json.Marshal(s) // Strings always encode.
	o.Link = r.publicURL + page.path + "?" + url.Values{
		// SigNoz unescapes this one twice.
		"compositeQuery": {url.QueryEscape(string(state))},
		"startTime":      {strconv.FormatInt(r.from*page.perMilli, 10)},
		"endTime":        {strconv.FormatInt(r.to*page.perMilli, 10)},
	}.Encode()
	return o
}
