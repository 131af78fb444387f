package telemetry

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

var t0 = time.Date(2026, 3, 1, 14, 0, 0, 0, time.UTC)

func TestTemplate(t *testing.T) {
	for line, want := range map[string]string{
		"2026-03-01T14:02:07.123Z took 31ms":               "<*> took <*>",
		"dial tcp 10.0.3.7:6379: connection refused":       "dial tcp <*>: connection refused",
		"order 8a533bf9-abcd-4608-a8eb-606890982448 saved": "order <*> saved",
		"x509 failure over http2":                          "x509 failure over http2",
		"GET /cart status=503 size=503":                    "GET /cart status=503 size=<*>",
		"panic: oops\n\tat main.go:12":                     "panic: oops",
	} {
		require.Equal(t, want, Template(line))
	}
}

func TestIsErrorLine(t *testing.T) {
	for line, want := range map[string]bool{
		"14:02:07 ERROR cannot save":             true,
		`{"level":"error","msg":"cannot save"}`:  true,
		"java.lang.NullPointerException at Cart": true,
		"call to redis failed":                   true,
		"INFO retried after an error":            false,
		`msg="request failed" level=info`:        false,
		"\x1b[31mERROR\x1b[0m cannot save":       true,
		"0 errors found":                         false,
		"":                                       false,
	} {
		require.Equal(t, want, IsErrorLine(line), line)
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add("GET /a/17 status 200 in 3.5 ms")
	f.Add(strings.Repeat("é", 300))
	f.Fuzz(func(t *testing.T, line string) {
		template := Template(line)
		require.True(t, utf8.ValidString(template))
		require.LessOrEqual(t, len(template), maxTemplate)
		IsErrorLine(line)
	})
}

func TestLogTotals(t *testing.T) {
	t.Run("counts lines in any order", func(t *testing.T) {
		totals := NewLogTotals(10 * time.Second)
		for i, second := range []time.Duration{12, 1, 15} {
			totals.Add(t0.Add(second*time.Second), "cart", fmt.Sprintf("ERROR order %d lost", i), false, 1)
		}
		require.Equal(t, []LogPattern{{
			Service: "cart", Template: "ERROR order <*> lost", Example: "ERROR order 0 lost", Error: true, Step: 10_000,
			Buckets: []LogBucket{{t0.UnixMilli(), 1}, {t0.UnixMilli() + 10_000, 2}},
		}}, totals.Patterns())
	})

	t.Run("bounds the templates of a service and loses no line", func(t *testing.T) {
		totals, lines := NewLogTotals(time.Second), 0
		for i := range 2 * maxPatterns {
			totals.Add(t0, "cart", "user "+strings.Map(func(r rune) rune { return r - '0' + 'k' }, fmt.Sprint(i)), false, 1)
		}
		for _, p := range totals.Patterns() {
			lines += p.Buckets[0].Count
		}
		require.Len(t, totals.Patterns(), maxPatterns+1)
		require.Equal(t, 2*maxPatterns, lines)
	})
}

func TestSpanTotals(t *testing.T) {
	totals := NewSpanTotals(time.Minute)
	add := func(id, parent, service, name string, from, to time.Duration, failed bool) {
		totals.Add(Span{
			TraceID: "t", ID: id, ParentID: parent, Service: service, Name: name,
			Start: t0.Add(from * time.Second), Duration: (to - from) * time.Second, Failed: failed,
		})
	}
	add("4", "2", "cart", "get", 2, 5, true)
	add("2", "1", "web", "call", 1, 6, true)
	add("3", "1", "web", "render", 4, 8, false)
	add("1", "", "web", "page", 0, 10, true)

	at := t0.UnixMilli()
	operations := totals.Operations()
	require.Equal(t, []Operation{
		{Service: "cart", Name: "get", ParentService: "web", ParentName: "call", Step: 60_000, Buckets: []SpanBucket{{at, 1, 1, 1, 3, 3, 0}}},
		{Service: "web", Name: "call", ParentService: "web", ParentName: "page", Peer: "cart", Step: 60_000, Buckets: []SpanBucket{{at, 1, 1, 0, 5, 2, 1}}},
		// The children overlap, and cover seven of the ten seconds.
		{Service: "web", Name: "page", Step: 60_000, Buckets: []SpanBucket{{at, 1, 1, 0, 10, 3, 2}}},
		{Service: "web", Name: "render", ParentService: "web", ParentName: "page", Step: 60_000, Buckets: []SpanBucket{{at, 1, 0, 0, 4, 4, 0}}},
	}, operations)
	require.Equal(t, []Edge{{"web", "cart"}}, EdgesOf(operations))
}
