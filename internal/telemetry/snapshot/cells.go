package snapshot

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// number returns a cell's value, or NaN for a gap.
func (t *Table) number(column int) float64 {
	cell := t.Text(column)
	if cell == "" {
		return math.NaN()
	}
	if t.csv.Comma != ',' {
		cell = t.withDecimalPoint(column, cell)
	}
	v, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		v, err = spelledNumber(cell)
	}
	if err != nil {
		t.fail(column, err)
	}
	if math.IsInf(v, 0) {
		return math.NaN()
	}
	return v
}

// withDecimalPoint reads a decimal comma. A file that uses both marks groups thousands with one
// of them, and a cell such as 1.234 cannot say which.
func (t *Table) withDecimalPoint(column int, cell string) string {
	for _, mark := range []byte(",.") {
		if strings.IndexByte(cell, mark) < 0 {
			continue
		}
		if t.decimal != 0 && t.decimal != mark {
			t.fail(column, fmt.Errorf("%q: the file has both commas and points in numbers; save it without thousands separators", cell))
		}
		t.decimal = mark
	}
	return strings.Replace(cell, ",", ".", 1)
}

func spelledNumber(cell string) (float64, error) {
	switch strings.ToLower(cell) {
	case "-", "–", "—", "n/a", "#n/a", "#div/0!", "#value!", "#num!", "na", "null", "none", "nil":
		return math.NaN(), nil
	}
	plain, percent := strings.CutSuffix(strings.NewReplacer("−", "-", " ", "", "\u00a0", "", "\u202f", "").Replace(cell), "%")
	v, err := strconv.ParseFloat(plain, 64)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a number; write it like 1234.5, with no unit or thousands separator", cell)
	}
	if percent {
		v /= 100
	}
	return v, nil
}

// amount returns a number that must be there and cannot be negative.
func (t *Table) amount(column int) float64 {
	v := t.number(column)
	if !(v >= 0 && v < 1e15) {
		t.fail(column, fmt.Errorf("%.40q is not a number from 0 up", t.Text(column)))
		return 0
	}
	return v
}

func (t *Table) time(column int) time.Time {
	at, err := parseTime(t.Text(column))
	if err != nil {
		t.fail(column, err)
	}
	return at
}

var timeLayouts = []string{
	time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05 Z0700", "2006-01-02 15:04:05 UTC",
	"2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04Z07:00", "2006-01-02T15:04", "2006-01-02 15:04", "2006/01/02 15:04:05", "2.1.2006 15:04:05",
}

var roundedBySpreadsheet = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d(\.\d{0,6})?E\+\d+$`) })

// parseTime reads Unix time in seconds, milliseconds, microseconds or nanoseconds, told apart by
// size, or a date and time. With no zone it is UTC.
func parseTime(cell string) (time.Time, error) {
	if cell == "" {
		return time.Time{}, errors.New("the time is missing")
	}
	if !strings.Contains(cell, ":") {
		return parseUnix(strings.Replace(cell, ",", ".", 1))
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, strings.ToUpper(cell)); err == nil {
			return at.UTC(), nil
		}
	}
	return time.Time{}, badTime(cell)
}

func parseUnix(cell string) (time.Time, error) {
	v, err := strconv.ParseFloat(cell, 64)
	switch {
	case err != nil || !(v > -1e10 && v < 1e19):
		return time.Time{}, badTime(cell)
	case strings.Contains(cell, "E") && roundedBySpreadsheet().MatchString(cell):
		return time.Time{}, fmt.Errorf("%q was rounded by a spreadsheet; format the column as a number with all its digits", cell)
	case v < 1e11:
		v *= 1e6
	case v < 1e14:
		v *= 1e3
	case v >= 1e17:
		v /= 1e3
	}
	return time.UnixMicro(int64(math.Round(v))).UTC(), nil
}

func badTime(cell string) error {
	return fmt.Errorf("%.40q is not a time; write Unix seconds or RFC 3339, like 2026-03-01T14:02:00Z", cell)
}

// failed reads a span's status: a word, an OpenTelemetry or gRPC code, or an HTTP status with or without its reason.
func failed(status string) bool {
	if status == "" {
		return false
	}
	first, _, _ := strings.Cut(status, " ")
	if code, err := strconv.ParseFloat(first, 64); err == nil {
		return code >= 500 || code > 1 && code < 100
	}
	key := columnKey(status)
	if key == "default" || key == "noerror" {
		return false
	}
	return slices.ContainsFunc(failureWords, func(word string) bool { return strings.Contains(key, word) })
}

var failureWords = []string{"err", "fail", "fault", "timeout", "timedout", "deadline", "unavailable", "internal", "exhausted", "aborted", "unimplemented", "dataloss", "exception", "5xx"}
