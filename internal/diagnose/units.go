package diagnose

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// unit says how to show a track's values.
type unit struct {
	// symbol is one of brief.Chart's units, and factor turns a value into it.
	symbol string
	factor float64
	// fallsFrom is set for a measure of health, whose track holds the share of this value that is missing.
	fallsFrom float64
	// spans is true for what was worked out from spans.
	spans bool
}

// unitOf reads a unit from a metric's name and, for a share, from its largest value.
func unitOf(name string, k kind, peak float64) unit {
	text := words(name)
	percent := strings.Contains(name, "%") || says(text, "percent*,pct")
	switch {
	case k == latency || k == outboundLatency:
		for _, u := range []struct {
			phrases string
			factor  float64
		}{{"ms,milli*", 1e-3}, {"us,micro*", 1e-6}, {"ns,nano*", 1e-9}, {"s,sec,seconds", 1}} {
			if says(text, u.phrases) {
				return unit{symbol: "s", factor: u.factor}
			}
		}
	case k == traffic && says(text, "rate,rps,qps,tps"):
		return unit{symbol: "/s", factor: 1}
	case says(text, "bytes") || k == memory && peak > 1e7:
		return unit{symbol: "bytes", factor: 1}
	case percent || k == successes && peak > 1 && peak <= 100 && says(text, "rate,ratio,availability"):
		return unit{symbol: "ratio", factor: 0.01}
	case peak <= 1 && (k == up || k == successes || k == failures && says(text, "rate") || says(text, "ratio,utilization")):
		return unit{symbol: "ratio", factor: 1}
	}
	return unit{factor: 1}
}

// whole is the value that stands for 100%, or zero when the metric is no share.
func (u unit) whole() float64 {
	if u.symbol != "ratio" {
		return 0
	}
	return 1 / u.factor
}

// format writes a value of the track as its metric would show it.
func (u unit) format(v float64) string {
	if u.fallsFrom > 0 {
		v = (1 - v) * u.fallsFrom
	}
	switch v *= u.factor; u.symbol {
	case "s":
		if v < 1 {
			return figure(v*1000) + " ms"
		}
		return figure(v) + " s"
	case "ratio":
		if v > 0.9 && v < 1 {
			return strconv.FormatFloat(math.Floor(v*1000)/10, 'f', -1, 64) + "%"
		}
		return figure(v*100) + "%"
	case "bytes":
		for _, size := range []string{"B", "KiB", "MiB", "GiB"} {
			if v < 1024 {
				return figure(v) + " " + size
			}
			v /= 1024
		}
		return figure(v) + " TiB"
	}
	return figure(v) + u.symbol
}

// figure keeps two significant digits, or every digit before the point.
func figure(v float64) string {
	switch {
	case v >= 1e12:
		return strconv.FormatFloat(v, 'g', 2, 64)
	case v >= 1e9:
		return figure(v/1e9) + "G"
	case v >= 1e6:
		return figure(v/1e6) + "M"
	case v >= 10 || v < 1e-9:
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 2, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func moment(t int64) time.Time { return time.UnixMilli(t).UTC() }

func clock(t int64) string { return moment(t).Format(time.TimeOnly) }

// lapse writes a duration as a person would say it.
func lapse(d int64) string {
	switch {
	case d < 2*minute:
		return fmt.Sprintf("%d s", (d+second/2)/second)
	case d < 120*minute:
		return fmt.Sprintf("%d min", (d+minute/2)/minute)
	default:
		return fmt.Sprintf("%d h", (d+30*minute)/(60*minute))
	}
}
