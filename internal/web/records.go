package web

import (
	"net/http"
	"net/url"
	"strconv"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
)

func (c *console) showMemory(w http.ResponseWriter, r *http.Request) error {
	p := newPager(r)
	episodes, total, err := c.store.Episodes(r.Context(), p.Offset, pageSize)
	if err != nil {
		return err
	}
	p.Shown, p.Total = len(episodes), total
	return c.show(w, r, memoryPage(c.frame(r, "Memory", "/memory"), episodes, p))
}

type auditView struct {
	frame
	url    url.URL
	Filter store.AuditFilter
	Rows   []store.AuditRow
	// Older is the address of the next page, if there is one.
	Older string
}

func (c *console) showAudit(w http.ResponseWriter, r *http.Request) (err error) {
	v := auditView{url: *r.URL, Filter: store.AuditFilter{People: r.Form.Get("people") != "", Limit: 2*pageSize + 1}}
	if v.frame, err = c.liveFrame(r, "Audit log", "/audit"); err != nil {
		return err
	}
	v.Filter.Before, _ = strconv.ParseInt(r.Form.Get("before"), 10, 64) // Anything but a number is the newest page.
	if id := r.Form.Get("incident"); id != "" {
		if v.Filter.Incident, err = incident.ParseID(id); err != nil {
			return err
		}
	}
	if v.Rows, err = c.store.Audit(r.Context(), v.Filter); err != nil {
		return err
	}
	if last := v.Filter.Limit - 1; len(v.Rows) > last {
		v.Rows = v.Rows[:last]
		v.Older = withParam(v.url, "before", strconv.FormatInt(v.Rows[last-1].ID, 10))
	}
	return c.show(w, r, auditPage(v))
}

func (c *console) showHealth(w http.ResponseWriter, r *http.Request) error {
	report, err := c.Health.Report(r.Context())
	if err != nil {
		return err
	}
	return c.show(w, r, healthPage(c.frame(r, "Health", "/health"), report))
}
