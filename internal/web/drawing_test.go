package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

func TestChartMarksKeepTheirNamesApart(t *testing.T) {
	minute := func(m int64) time.Time { return time.UnixMilli(m * 60_000) }
	c := plot(&brief.Chart{Unit: "ratio", Times: []int64{minute(10).UnixMilli(), minute(30).UnixMilli()}, Values: []float64{0, 0.5}}, []mark{
		{At: minute(90), Name: "fix"}, {At: minute(29), Name: "onset"}, {At: minute(28), Name: "deploy"}, {At: minute(1), Name: "too early"},
	})
	require.Equal(t, "M46.0 76.0L246.0 18.0", c.Line, "a late fix takes a fifth of the width, and no more")
	require.Equal(t, "50%", c.High)
	require.Len(t, c.Marks, 3)
	require.Equal(t, "fix →", c.Marks[0].Name)
	for i, m := range c.Marks[:2] {
		require.Less(t, c.Marks[i+1].LabelX, m.LabelX-letterWidth*float64(len([]rune(m.Name))))
	}

	require.NotContains(t, plot(&brief.Chart{Times: []int64{1, 2}, Values: []float64{0, 0}}, nil).Line, "NaN")
	require.Nil(t, plot(&brief.Chart{Times: []int64{1}, Values: []float64{1}}, nil))
}

func TestChartsDropOnlyAFlatLeadIn(t *testing.T) {
	start := func(value func(minute int) float64, marks ...mark) string {
		c := &brief.Chart{}
		for minute := range 60 {
			c.Times, c.Values = append(c.Times, int64(minute)*60_000), append(c.Values, value(minute))
		}
		return plot(c, marks).From
	}
	step := func(minute int) float64 { return float64(minute / 52) }
	require.Equal(t, "00:38", start(step))
	require.Equal(t, "00:17", start(step, mark{At: time.Unix(45*60, 0)}), "a mark stays in view")
	require.Equal(t, "00:00", start(func(minute int) float64 { return float64(minute) }, mark{At: time.Unix(58*60, 0)}), "a slow climb is the evidence")
	require.Equal(t, "00:00", start(func(int) float64 { return 1 }), "so is a line that never moves")
}

func TestLongServiceNamesFitTheirBoxes(t *testing.T) {
	g := layOut([]telemetry.Edge{{Caller: "web", Callee: "productcatalogservice"}}, []string{"web"}, nil)
	short, long := g.Nodes[0], g.Nodes[1]
	require.Greater(t, long.Width, 7*len(long.Name))
	require.Less(t, short.Width, long.Width)
	require.Less(t, short.X+short.Width, long.X)
}

func TestFiguresReadAsPeopleSayThem(t *testing.T) {
	for want, got := range map[string]string{
		"12 ms": quantity(0.0123, "s"), "2.5 s": quantity(2.5, "s"), "512 MiB": quantity(1<<29, "bytes"), "1.2k/s": quantity(1234, "/s"), "0.05%": quantity(0.0005, "ratio"),
		"0.98 GiB": quantity(1007<<20, "bytes"), "1 s": quantity(0.9997, "s"),
		"1,000,020": number(1_000_020), "3m 55s": lapse(235 * time.Second), "2h": lapse(2 * time.Hour), "3m ago": ago(time.Unix(0, 0), time.Unix(235, 0)),
		"−61": points(brief.Shift{Old: 0.614, New: 0.004}).Text, "+1": points(brief.Shift{Old: 0.984, New: 1}).Text,
	} {
		require.Equal(t, want, got)
	}
}

func TestAnyGraphFitsItsDrawing(t *testing.T) {
	service := rapid.Custom(func(t *rapid.T) string { return fmt.Sprint("s", rapid.IntRange(0, 40).Draw(t, "n")) })
	edge := rapid.Custom(func(t *rapid.T) telemetry.Edge {
		return telemetry.Edge{Caller: service.Draw(t, "caller"), Callee: service.Draw(t, "callee")}
	})
	rapid.Check(t, func(t *rapid.T) {
		suspect := service.Draw(t, "suspect")
		edges := append(rapid.SliceOfN(edge, 0, 80).Draw(t, "edges"), telemetry.Edge{Caller: "entry", Callee: suspect})
		g := layOut(edges, []string{suspect}, rapid.SliceOfDistinct(service, rapid.ID).Draw(t, "affected"))
		require.LessOrEqual(t, len(g.Nodes), maxNodes)
		places, roles := map[[2]int]bool{}, map[string]string{}
		for _, n := range g.Nodes {
			require.True(t, n.X >= 0 && n.Y >= 0 && n.X+n.Width <= g.Width && n.Y+nodeHeight <= g.Height)
			places[[2]int{n.X, n.Y}], roles[n.Name] = true, n.Role
		}
		require.Len(t, places, len(g.Nodes))
		require.Equal(t, "suspect", roles[suspect])
	})
}

func TestMarkdownLoadsNothing(t *testing.T) {
	var out strings.Builder
	const document = "# Title\n\n<img src=x>\n\n![i](https://a.invalid/i)[j](javascript:x)[k](/sign-out)[**ok**](https://a.invalid/)<https://b.invalid>"
	require.NoError(t, markdown(document).Render(t.Context(), &out))
	require.Equal(t, "<!-- raw HTML omitted -->\n<p><a href=\"https://a.invalid/\"><strong>ok</strong></a></p>\n", out.String())
}
