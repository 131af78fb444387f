package scenarios

import (
	_ "embed"
	"fmt"
	"io"
	"strings"
	"text/template"
	"time"
)

//go:embed report.md.tmpl
var reportTemplate string

// WriteMarkdown writes the report for people.
func (r *Report) WriteMarkdown(w io.Writer) error {
	page, err := template.New("report").Funcs(template.FuncMap{
		"join": strings.Join,
		"of": func(part, whole int) string {
			if whole == 0 {
				return "-"
			}
			return fmt.Sprintf("%d/%d", part, whole)
		},
		"percent": func(part, whole int) string { return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(max(1, whole))) },
	}).Parse(reportTemplate)
	if err != nil {
		return err
	}
	return page.Execute(w, r)
}

// String gives p50 and p90, as in "3m30s / 5m0s".
func (s Spread) String() string {
	if s.Samples == 0 {
		return "-"
	}
	unit := time.Millisecond
	if s.P50 >= 10 {
		unit = time.Second
	}
	show := func(seconds float64) time.Duration {
		return time.Duration(seconds * float64(time.Second)).Round(unit)
	}
	return fmt.Sprintf("%s / %s", show(s.P50), show(s.P90))
}
