package brief

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// TextOptions say how a brief is laid out. The zero value is plain text, 100 columns wide.
type TextOptions struct {
	Color bool
	Width int
	// Queries adds each piece of evidence's query and link.
	Queries bool
}

// TextOptionsFor suits the options to w: colour and width are taken only from a terminal.
func TextOptionsFor(w io.Writer) TextOptions {
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) {
		return TextOptions{}
	}
	width, _, _ := term.GetSize(int(f.Fd())) // Zero stands for the default.
	return TextOptions{Color: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb", Width: min(width, 120)}
}

// Plain makes outside text safe for a terminal: it is one line, and holds nothing that moves the
// cursor, sets a colour or reorders what follows.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return utf8.RuneError
		}
		return r
	}, text)
}

// style is an ANSI graphic rendition.
type style string

const (
	normal style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "1;31"
	green  style = "1;32"
	yellow style = "1;33"
	cyan   style = "36"
)

var verdictStyles = map[Verdict]style{Likely: red, Ambiguous: yellow, Inconclusive: yellow, NotAnOutage: green}

// page collects the text. Everything reaches it through paint, which makes it plain first.
type page struct {
	strings.Builder
	TextOptions
}

// WriteText lays a brief out for a person at a terminal. Times are in UTC.
func WriteText(w io.Writer, b Brief, opts TextOptions) error {
	opts.Width = max(cmp.Or(opts.Width, 100), 40)
	p := &page{TextOptions: opts}
	p.headline(b)
	if len(b.Hypotheses) > 0 {
		p.heading("Hypotheses")
	}
	for i, h := range b.Hypotheses {
		p.hypothesis(b, i, h)
	}
	p.uncited(b)
	section(p, "Next", b.Actions, func(i int, a Action) { p.item(fmt.Sprintf("  %d. %-10s", i+1, a.Kind), cyan, a.Text, normal) })
	section(p, "Open questions", b.OpenQuestions, func(i int, q OpenQuestion) {
		p.item(fmt.Sprintf("  %d. ", i+1), cyan, q.Question, normal)
		p.item("     ", normal, "Check: "+q.Check, faint)
	})
	section(p, "Timeline (UTC)", b.Timeline, func(_ int, m Moment) {
		p.item(fmt.Sprintf("  %s  %-9s", m.Time.UTC().Format(time.TimeOnly), m.Kind), faint, m.Text, normal)
	})
	if len(b.BlastRadius) > 0 {
		p.heading("Blast radius")
		p.item("  ", normal, strings.Join(b.BlastRadius, ", "), normal)
	}
	section(p, "Seen before", b.Memory, func(_ int, m Recollection) { p.item("  · ", faint, m.Text, normal) })
	section(p, "Blind spots", b.BlindSpots, func(_ int, s string) { p.item("  ? ", yellow, s, normal) })
	section(p, "Notes", b.Notes, func(_ int, s string) { p.item("  · ", faint, s, normal) })
	if _, err := io.WriteString(w, p.String()); err != nil {
		return fmt.Errorf("write brief: %w", err)
	}
	return nil
}

func section[T any](p *page, title string, items []T, write func(int, T)) {
	for i, item := range items {
		if i == 0 {
			p.heading(title)
		}
		write(i, item)
	}
}

func (p *page) paint(s style, text string) string {
	if text = Plain(text); p.Color && s != normal {
		return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	return text
}

func (p *page) heading(title string) { fmt.Fprintf(p, "\n%s\n", p.paint(bold, title)) }

// item writes text after a marker, wrapped so that later lines stay clear of the margin, where
// outside text could pass for a heading.
func (p *page) item(marker string, markerStyle style, text string, textStyle style) {
	indent := utf8.RuneCountInString(marker)
	for i, line := range wrap(text, p.Width-indent) {
		if i > 0 {
			marker, markerStyle = strings.Repeat(" ", indent), normal
		}
		fmt.Fprintf(p, "%s%s\n", p.paint(markerStyle, marker), p.paint(textStyle, line))
	}
}

func wrap(text string, width int) []string {
	lines := []string{""}
	for word := range strings.FieldsSeq(text) {
		switch last := &lines[len(lines)-1]; {
		case *last == "":
			*last = word
		case utf8.RuneCountInString(*last)+1+utf8.RuneCountInString(word) <= width:
			*last += " " + word
		default:
			lines = append(lines, word)
		}
	}
	return lines
}

func (p *page) headline(b Brief) {
	p.WriteString(p.paint(verdictStyles[b.Verdict], strings.ToUpper(strings.ReplaceAll(string(b.Verdict), "_", " "))))
	if !b.Onset.IsZero() {
		p.WriteString(p.paint(faint, "  began "+b.Onset.UTC().Format(time.DateTime)+" UTC"))
	}
	p.WriteString("\n")
	p.item("  ", normal, b.Summary, normal)
}

// A hypothesis below minorBelow is shown by its statement alone, unless it leads.
const minorBelow = 0.1

func shownInFull(i int, h Hypothesis) bool { return i == 0 || h.Confidence >= minorBelow }

func (p *page) hypothesis(b Brief, i int, h Hypothesis) {
	filled := min(max(int(math.Round(h.Confidence*10)), 0), 10)
	if i > 0 && h.Confidence < 0.005 && strings.Contains(h.Statement, h.Service) {
		// Its kind of cause would be a guess about a service that is not at fault.
		p.item(fmt.Sprintf("  %d. %s %3s  ", i+1, strings.Repeat("░", 10), Percent(h.Confidence)), faint, h.Statement, faint)
		return
	}
	fmt.Fprintf(p, "  %d. %s%s %3s  %s  %s\n", i+1, p.paint(cyan, strings.Repeat("█", filled)), p.paint(faint, strings.Repeat("░", 10-filled)),
		Percent(h.Confidence), p.paint(bold, h.Service), p.paint(normal, h.Cause.Label()))
	if !shownInFull(i, h) {
		p.item("     ", normal, h.Statement, faint)
		return
	}
	if !strings.Contains(b.Summary, h.Statement) {
		p.item("     ", normal, h.Statement, normal)
	}
	p.cited(b, h.Supporting, "+", green)
	p.cited(b, h.Contradicting, "-", red)
	p.item("     ", normal, "Would change this: "+h.WouldChange, faint)
	if i < len(b.Hypotheses)-1 {
		p.WriteString("\n")
	}
}

func (p *page) cited(b Brief, ids []string, sign string, s style) {
	for _, id := range ids {
		if i := slices.IndexFunc(b.Evidence, func(e Evidence) bool { return e.ID == id }); i >= 0 {
			p.evidence(fmt.Sprintf("     %s %-4s", sign, id+" "), s, b.Evidence[i])
		}
	}
}

// uncited shows the evidence that no hypothesis cites, such as what was looked at and found normal.
func (p *page) uncited(b Brief) {
	rest := slices.DeleteFunc(slices.Clone(b.Evidence), func(e Evidence) bool {
		return slices.ContainsFunc(b.Hypotheses, func(h Hypothesis) bool {
			return slices.Contains(h.Supporting, e.ID) || slices.Contains(h.Contradicting, e.ID)
		})
	})
	section(p, "Also seen", rest, func(_ int, e Evidence) { p.evidence(fmt.Sprintf("  %-4s", e.ID+" "), faint, e) })
}

func (p *page) evidence(marker string, s style, e Evidence) {
	p.item(marker, s, e.Text, normal)
	indent := strings.Repeat(" ", utf8.RuneCountInString(marker))
	if e.Chart != nil && len(e.Chart.Values) > 2 {
		p.item(indent, normal, sparkline(e.Chart.Values, min(40, p.Width-len(indent))), cyan)
	}
	for _, text := range []string{e.Query, e.Link} {
		if p.Queries && text != "" {
			p.item(indent, normal, text, faint)
		}
	}
}

// sparkline draws values from zero up, so that a small change looks small.
func sparkline(values []float64, width int) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	low, high := min(slices.Min(values), 0), slices.Max(values)
	out := make([]rune, min(width, len(values)))
	for i := range out {
		group := values[i*len(values)/len(out) : (i+1)*len(values)/len(out)]
		level := 0.0
		for _, v := range group {
			level += (v - low) / (high - low) / float64(len(group))
		}
		out[i] = bars[0]
		if level > 0 {
			out[i] = bars[int(math.Round(min(level, 1)*float64(len(bars)-1)))]
		}
	}
	return string(out)
}
