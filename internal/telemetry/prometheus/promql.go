package prometheus

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// Outside text enters PromQL only through matcher. PromQL reads Go's string escapes.
func matcher(label, operator, value string) string {
	return fmt.Sprintf("%s%s%+q", label, operator, strings.ToValidUTF8(value, "\uFFFD"))
}

// anyOf is the regular expression that matches exactly the values.
func anyOf(values ...string) string {
	values = distinct(values)
	for i, v := range values {
		values[i] = regexp.QuoteMeta(v)
	}
	return strings.Join(values, "|")
}

// distinct returns a sorted copy with no repeats.
func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// selector joins lists of matchers, any of which may be empty.
func selector(metric string, matchers ...string) string {
	matchers = slices.DeleteFunc(slices.Clone(matchers), func(m string) bool { return m == "" })
	if len(matchers) == 0 {
		return metric
	}
	return metric + "{" + strings.Join(matchers, ", ") + "}"
}

// anyMetric selects the series of several metrics.
func anyMetric(names []string, matchers ...string) string {
	return selector("", append([]string{matcher(model.MetricNameLabel, "=~", anyOf(names...))}, matchers...)...)
}

// over applies a function such as rate to a window of samples.
func over(function, selector string, window time.Duration) string {
	return fmt.Sprintf("%s(%s[%s])", function, selector, duration(window))
}

func aggregate(operator string, by []string, expr string) string {
	if len(by) == 0 {
		return fmt.Sprintf("%s(%s)", operator, expr)
	}
	return fmt.Sprintf("%s by (%s) (%s)", operator, strings.Join(by, ", "), expr)
}

func duration(d time.Duration) string { return model.Duration(d).String() }

func label(labels model.Metric, name string) string { return string(labels[model.LabelName(name)]) }

// firstLabel returns the first of names that has a value, and that value.
func firstLabel(labels model.Metric, names ...string) (name, value string) {
	for _, name := range names {
		if value := label(labels, name); value != "" {
			return name, value
		}
	}
	return "", ""
}
