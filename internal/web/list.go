package web

import (
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
)

const (
	pageSize = 50
	// maxCounted is where counting stops, as nobody needs to know that exactly 48,211 match.
	maxCounted = 1000
)

// pager is one page of a list.
type pager struct {
	url           url.URL
	Offset, Shown int
	// Total is a lower bound when More is set.
	Total int
	More  bool
}

func newPager(r *http.Request) pager {
	page, _ := strconv.Atoi(r.Form.Get("page")) // Anything but a number is the first page.
	return pager{url: *r.URL, Offset: (min(max(page, 1), 1_000_000) - 1) * pageSize}
}

func (p pager) turn(by int) string {
	return withParam(p.url, "page", strconv.Itoa(p.Offset/pageSize+1+by))
}

// withParam is u with one parameter set, or dropped if value is empty. Any other change returns to the first page.
func withParam(u url.URL, name, value string) string {
	query := u.Query()
	query.Del("page")
	query.Set(name, value)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return (&url.URL{Path: u.Path, RawQuery: query.Encode()}).String()
}

type listView struct {
	frame
	pager
	Filter store.Filter
	// Tab is "", "waiting" or "open".
	Tab            string
	Urgent, Others []incident.Summary
	PublicURL      string
}

var waitingFilter = store.Filter{NeedsPerson: true, Limit: pageSize}

func (v listView) filtered() bool { return v.Filter != store.Filter{Limit: pageSize} }

// restingStates are those that an incident can be found in. It passes through the others within one commit.
var restingStates = []incident.State{
	incident.Intake, incident.AwaitingApproval, incident.Remediate, incident.Verify, incident.Done, incident.Escalated, incident.Recovered,
}

func (c *console) listIncidents(w http.ResponseWriter, r *http.Request) (err error) {
	v := listView{pager: newPager(r), Tab: r.Form.Get("tab"), PublicURL: c.origin}
	if v.frame, err = c.liveFrame(r, "Incidents", "/"); err != nil {
		return err
	}
	v.Filter = store.Filter{
		State: incident.State(r.Form.Get("state")), Severity: alert.Severity(r.Form.Get("severity")), Search: r.Form.Get("q"),
		NeedsPerson: v.Tab == "waiting", Open: v.Tab == "open", Offset: v.Offset, Limit: pageSize,
	}
	page, total, err := c.store.Browse(r.Context(), v.Filter, v.Offset+maxCounted+1)
	if err != nil {
		return err
	}
	v.Shown, v.Total, v.More = len(page), total, total > v.Offset+maxCounted
	for _, s := range page {
		if s.NeedsPerson() {
			v.Urgent = append(v.Urgent, s)
		} else {
			v.Others = append(v.Others, s)
		}
	}
	return c.show(w, r, listPage(v))
}
