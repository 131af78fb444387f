// Package postmortem writes up an ended incident in Markdown.
package postmortem

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
)

// Longer lists are cut, and say so.
const (
	maxAlerts  = 25
	maxEntries = 60
)

//go:embed postmortem.md.tmpl
var source string

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("postmortem").Funcs(template.FuncMap{
		"text":    escape,
		"link":    link,
		"join":    func(names []string) string { return escape(strings.Join(names, ", ")) },
		"date":    func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"clock":   func(t time.Time) string { return t.UTC().Format(time.TimeOnly) },
		"span":    func(d time.Duration) string { return d.Round(time.Second).String() },
		"percent": func(share float64) string { return escape(brief.Percent(share)) },
	}).Parse(source))
})

// entry is one row of the timeline.
type entry struct {
	At   time.Time
	Text string
}

type view struct {
	*incident.Incident
	Timeline   []entry
	Listed     []incident.Member
	MoreAlerts int
}

// Evidence returns the observations with the given ids.
func (v view) Evidence(ids []string) []brief.Evidence {
	return slices.DeleteFunc(slices.Clone(v.Brief.Evidence), func(e brief.Evidence) bool { return !slices.Contains(ids, e.ID) })
}

// Write returns the postmortem of an incident, which comes with its alerts and its events.
func Write(inc *incident.Incident, events []incident.Event) (string, error) {
	listed := inc.Alerts[:min(len(inc.Alerts), maxAlerts)]
	var out strings.Builder
	if err := page().Execute(&out, view{inc, timeline(inc, events), listed, inc.AlertCount - len(listed)}); err != nil {
		return "", fmt.Errorf("write the postmortem: %w", err)
	}
	return out.String(), nil
}

func timeline(inc *incident.Incident, events []incident.Event) []entry {
	var entries []entry
	if inc.Brief != nil {
		for _, m := range inc.Brief.Timeline {
			entries = append(entries, entry{m.Time, m.Text})
		}
	}
	for _, e := range events {
		if !e.Kind.Routine() {
			entries = append(entries, entry{e.At, e.Text})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.At.UnixMilli(), b.At.UnixMilli()) })
	if cut := len(entries) - maxEntries; cut > 0 {
		gap := entry{entries[maxEntries/2].At, fmt.Sprintf("%d entries are left out here. The audit log has them.", cut)}
		entries = slices.Replace(entries, maxEntries/2, maxEntries/2+cut, gap)
	}
	return entries
}

// markup holds every character that could start a tag, a link, an image, a table cell or a line.
var markup = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "<", `\<`, ">", `\>`, "|", `\|`, "#", `\#`,
	"~", `\~`, "&", `\&`, "://", `\://`, "www.", `www\.`, "@", `\@`, "\n", " ", "\r", " ",
)

// escape keeps outside text as text.
func escape(text string) string { return markup.Replace(text) }

var linkBreakers = strings.NewReplacer("(", "%28", ")", "%29", " ", "%20", "<", "%3C", ">", "%3E", "\n", "", "\r", "", "|", "%7C", `\`, "%5C")

// link returns " ([open](url))" for a web address, and nothing for anything else.
func link(url string) string {
	if !strings.HasPrefix(url, "http://") && !strings.HasPrefix(url, "https://") {
		return ""
	}
	return " ([open](" + linkBreakers.Replace(url) + "))"
}
