package cases

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/agent99/agent99/internal/brief"
)

// Report holds the scores of each set and of all cases together.
type Report struct {
	AlertDelaySeconds float64   `json:"alert_delay_seconds"`
	All               Scores    `json:"all"`
	Sets              []Scores  `json:"sets"`
	Cases             []Outcome `json:"cases"`
}

// Scores are those of one set.
type Scores struct {
	Set     string `json:"set"`
	Cases   int    `json:"cases"`
	Engine  Score  `json:"engine"`
	BARO    Score  `json:"baro"`
	Refined *Score `json:"refined,omitempty"`
	// Quiet counts the stretches before a fault, and QuietLikely those that got the verdict likely.
	Quiet       int `json:"quiet_stretches"`
	QuietLikely int `json:"quiet_likely"`
}

// Score is how well one method did.
type Score struct {
	// AC1 and AC3 are the shares of cases with the labelled service first, and among the first three.
	// Avg5 is the mean of AC@1 to AC@5.
	AC1           float64 `json:"ac1"`
	AC3           float64 `json:"ac3"`
	Avg5          float64 `json:"avg5"`
	MedianSeconds float64 `json:"median_seconds"`
	Tokens        int     `json:"tokens,omitempty"`
	Failures      int     `json:"failures,omitempty"`
	// Calibration is absent for a method that gives no confidence.
	Calibration *Calibration `json:"calibration,omitempty"`
}

// Calibration compares the confidence of the leading hypothesis with how often it is right.
type Calibration struct {
	// ECE is the expected calibration error over ten bins of equal width.
	ECE float64 `json:"ece"`
	// Confident counts the leads above brief.ActAbove, and ConfidentRight those that are right.
	Confident      int `json:"confident"`
	ConfidentRight int `json:"confident_right"`
}

func newReport(outcomes []Outcome, delay time.Duration) Report {
	r := Report{AlertDelaySeconds: delay.Seconds(), All: scoresOf("all", outcomes), Cases: outcomes}
	for _, o := range outcomes {
		if !slices.ContainsFunc(r.Sets, func(s Scores) bool { return s.Set == o.Set }) {
			r.Sets = append(r.Sets, scoresOf(o.Set, slices.DeleteFunc(slices.Clone(outcomes), func(other Outcome) bool { return other.Set != o.Set })))
		}
	}
	return r
}

func scoresOf(set string, outcomes []Outcome) Scores {
	s := Scores{Set: set, Cases: len(outcomes)}
	var engine, baro, refined []Answer
	for _, o := range outcomes {
		engine, baro = append(engine, o.Engine), append(baro, o.BARO)
		if o.Refined != nil {
			refined = append(refined, *o.Refined)
		}
		if o.QuietVerdict != "" {
			s.Quiet++
		}
		if o.QuietVerdict == brief.Likely {
			s.QuietLikely++
		}
	}
	s.Engine, s.BARO = ScoreOf(engine), ScoreOf(baro)
	s.BARO.Calibration = nil
	if len(refined) > 0 {
		s.Refined = new(ScoreOf(refined))
	}
	return s
}

// ScoreOf scores one or more answers.
func ScoreOf(answers []Answer) Score {
	within := func(k int) float64 {
		hits := 0.0
		for _, a := range answers {
			if a.Rank >= 1 && a.Rank <= k {
				hits++
			}
		}
		return hits / float64(len(answers))
	}
	s := Score{AC1: within(1), AC3: within(3), Calibration: calibrationOf(answers)}
	s.Avg5 = (s.AC1 + within(2) + s.AC3 + within(4) + within(5)) / 5
	var seconds []float64
	for _, a := range answers {
		seconds, s.Tokens = append(seconds, a.Seconds), s.Tokens+a.Tokens
		if a.Error != "" {
			s.Failures++
		}
	}
	slices.Sort(seconds)
	s.MedianSeconds = seconds[len(seconds)/2]
	return s
}

func calibrationOf(answers []Answer) *Calibration {
	const bins = 10
	var c Calibration
	var gaps [bins]float64
	for _, a := range answers {
		right := 0
		if a.Rank == 1 {
			right = 1
		}
		gaps[min(int(a.Confidence*bins), bins-1)] += a.Confidence - float64(right)
		if a.Confidence > brief.ActAbove {
			c.Confident, c.ConfidentRight = c.Confident+1, c.ConfidentRight+right
		}
	}
	for _, gap := range gaps {
		c.ECE += math.Abs(gap) / float64(len(answers))
	}
	return &c
}

// WriteText prints a row for each set and method, then the cases that the engine missed.
func (r Report) WriteText(w io.Writer) error {
	var text strings.Builder
	if r.AlertDelaySeconds != 0 {
		fmt.Fprintf(&text, "Alerts are %g s late.\n\n", r.AlertDelaySeconds)
	}
	text.WriteString("SET\tCASES\tMETHOD\tAC@1\tAC@3\tAVG@5\tECE\tRIGHT ABOVE 85%\tMEDIAN TIME\n")
	sets := r.Sets
	if len(sets) > 1 {
		sets = append(slices.Clone(sets), r.All)
	}
	for _, s := range sets {
		fmt.Fprintf(&text, "%s\t%d\tengine\t%s\n\t\tBARO\t%s\n", brief.Plain(s.Set), s.Cases, s.Engine.cells(), s.BARO.cells())
		if s.Refined != nil {
			fmt.Fprintf(&text, "\t\twith model\t%s, %d tokens a case, %d failed\n", s.Refined.cells(), s.Refined.Tokens/s.Cases, s.Refined.Failures)
		}
	}
	if r.All.Quiet > 0 {
		fmt.Fprintf(&text, "\nOf %d stretches from before the fault, %d got the verdict likely.\n", r.All.Quiet, r.All.QuietLikely)
	}
	heading := "\nMISSED\tLABEL\tITS RANK\tLEAD\n"
	for _, o := range r.Cases {
		if o.Engine.Rank != 1 {
			fmt.Fprintf(&text, "%s%s\t%s\t%s\n", heading, brief.Plain(o.Set+"/"+o.Name), brief.Plain(o.Service), o.Engine.missCells())
			heading = ""
		}
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, text.String()); err != nil {
		return fmt.Errorf("write report: %w", err)
	}
	return table.Flush()
}

func (s Score) cells() string {
	calibration := "-\t-"
	if c := s.Calibration; c != nil {
		calibration = fmt.Sprintf("%.2f\t%d of %d", c.ECE, c.ConfidentRight, c.Confident)
	}
	return fmt.Sprintf("%.2f\t%.2f\t%.2f\t%s\t%.0f ms", s.AC1, s.AC3, s.Avg5, calibration, s.MedianSeconds*1000)
}

func (a Answer) missCells() string {
	rank, lead := "-", "-"
	if a.Rank > 0 {
		rank = fmt.Sprint(a.Rank)
	}
	if a.Lead != "" {
		lead = fmt.Sprintf("%s (%s)", brief.Plain(a.Lead), brief.Percent(a.Confidence))
	}
	return rank + "\t" + lead
}
