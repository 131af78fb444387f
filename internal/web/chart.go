package web

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/brief"
)

// The plot's corners, within a drawing of 300 by 92.
const (
	plotLeft, plotRight = 46.0, 296.0
	plotTop, plotBottom = 18.0, 76.0
	// letterWidth is about that of the chart's type.
	letterWidth = 5.6
)

// chart is a metric laid out for SVG.
type chart struct {
	Line, Area  string
	High, Low   string
	From, To    string
	Marks       []mark
	Description string
}

// mark is a moment drawn across a chart. Its name ends at LabelX.
type mark struct {
	At         time.Time
	Name, Tone string
	X, LabelX  float64
}

// marks are the onset, the latest change to the evidence's service or to the suspect, and the fix.
func (v *incidentView) marks(service string) []mark {
	var marks []mark
	top, _ := v.Brief.Top()
	for _, m := range slices.Backward(v.Brief.Timeline) {
		if m.Kind == brief.Changed && (m.Service == service || m.Service == top.Service) {
			name := "change"
			if strings.Contains(strings.ToLower(m.Text), "deploy") {
				name = "deploy"
			}
			marks = append(marks, mark{At: m.Time, Name: name, Tone: "accent"})
			break
		}
	}
	if !v.Brief.Onset.IsZero() {
		marks = append(marks, mark{At: v.Brief.Onset, Name: "onset", Tone: "warn"})
	}
	if v.Remediation != nil {
		marks = append(marks, mark{At: v.Remediation.StartedAt, Name: "fix", Tone: "good"})
	}
	return marks
}

// plot returns nil when there is no line to draw.
func plot(c *brief.Chart, marks []mark) *chart {
	if c == nil || len(c.Times) < 2 || len(c.Times) != len(c.Values) || c.Times[len(c.Times)-1] <= c.Times[0] {
		return nil
	}
	c = closeUp(c, marks)
	first, last := c.Times[0], c.Times[len(c.Times)-1]
	// The axis stretches for a fix that came after the data, but only by a quarter.
	end := last
	for _, m := range marks {
		end = max(end, min(m.At.UnixMilli(), last+(last-first)/4))
	}
	low, high := min(0, slices.Min(c.Values)), slices.Max(c.Values)
	if high <= low {
		high = low + 1
	}
	x := func(t int64) float64 { return plotLeft + (plotRight-plotLeft)*float64(t-first)/float64(end-first) }
	points := make([]string, len(c.Times))
	for i, t := range c.Times {
		points[i] = fmt.Sprintf("%.1f %.1f", x(t), plotBottom-(plotBottom-plotTop)*(c.Values[i]-low)/(high-low))
	}
	minute := func(t int64) string { return time.UnixMilli(t).UTC().Format("15:04") }
	out := &chart{Line: "M" + strings.Join(points, "L"), High: quantity(high, c.Unit), Low: quantity(low, c.Unit), From: minute(first), To: minute(end)}
	out.Area = fmt.Sprintf("%sV%gH%gZ", out.Line, plotBottom, plotLeft)
	out.Description = fmt.Sprintf("From %s at %s to %s at %s UTC.", quantity(c.Values[0], c.Unit), out.From, quantity(c.Values[len(c.Values)-1], c.Unit), minute(last))

	// Names are placed from the right, each moving left as far as it must to clear the one before.
	free := plotRight + 4
	for _, m := range slices.Backward(slices.SortedStableFunc(slices.Values(marks), func(a, b mark) int { return a.At.Compare(b.At) })) {
		at := m.At.UnixMilli()
		if at < first {
			continue
		}
		out.Description += fmt.Sprintf(" %s at %s.", capital(m.Name), clockTime(m.At))
		if at > end {
			m.Name += " →"
		}
		width := letterWidth * float64(len([]rune(m.Name)))
		m.X = math.Round(x(min(at, end)))
		m.LabelX = math.Round(min(m.X+width/2, free))
		out.Marks, free = append(out.Marks, m), m.LabelX-width-5
	}
	return out
}

// closeUp drops the start of a long, flat lead-in, which would squeeze the incident and its marks
// against the right edge. Twice as much time stays before the first mark or movement as after it.
func closeUp(c *brief.Chart, marks []mark) *brief.Chart {
	const fewestPoints = 16
	flat := (slices.Max(c.Values) - slices.Min(c.Values)) / 10
	moved := slices.IndexFunc(c.Values, func(v float64) bool { return math.Abs(v-c.Values[0]) > flat })
	start, last := c.Times[max(moved, 0)], c.Times[len(c.Times)-1]
	for _, m := range marks {
		if at := m.At.UnixMilli(); at >= c.Times[0] {
			start = min(start, at)
		}
	}
	from, _ := slices.BinarySearch(c.Times, start-2*(last-start))
	from = max(min(from, len(c.Times)-fewestPoints), 0)
	return &brief.Chart{Unit: c.Unit, Times: c.Times[from:], Values: c.Values[from:]}
}

// quantity writes a value in one of brief.Chart's units, in few enough letters for an axis.
func quantity(v float64, unit string) string {
	step, scales := 1000.0, []string{unit, "k" + unit, "M" + unit, "G" + unit, "T" + unit}
	switch {
	case v == 0:
		return "0"
	case unit == "ratio":
		v, scales = v*100, []string{"%"}
	case unit == "s":
		v, scales = v*1000, []string{" ms", " s"}
	case unit == "bytes":
		step, scales = 1024, []string{" B", " KiB", " MiB", " GiB", " TiB"}
	}
	for len(scales) > 1 && math.Abs(v) >= 999.5 { // A fourth digit would not fit, even below 1,024.
		v, scales = v/step, scales[1:]
	}
	if math.Abs(v) >= 10 {
		return strconv.FormatFloat(v, 'f', 0, 64) + scales[0]
	}
	return strconv.FormatFloat(v, 'g', 2, 64) + scales[0]
}
