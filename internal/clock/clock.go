// Package clock lets the lifecycle run on real time in production and on faster time in the simulator.
package clock

import (
	"sync/atomic"
	"time"
)

// Clock tells the time of incidents. Leases and network time-outs always use real time.
type Clock interface {
	Now() time.Time
	// Until is the real time to wait for the clock to reach t.
	Until(t time.Time) time.Duration
}

// Real is the wall clock.
type Real struct{}

// Now implements Clock.
func (Real) Now() time.Time { return time.Now().UTC() }

// Until implements Clock.
func (Real) Until(t time.Time) time.Duration { return time.Until(t) }

// Fast reads Start at the real time Epoch and runs Speed times as fast. Two processes with the same
// fields tell the same time.
type Fast struct {
	Epoch, Start time.Time
	Speed        float64
}

// Now implements Clock.
func (f Fast) Now() time.Time {
	return f.Start.Add(time.Duration(float64(time.Since(f.Epoch)) * f.Speed)).UTC()
}

// Until implements Clock.
func (f Fast) Until(t time.Time) time.Duration {
	return time.Duration(float64(t.Sub(f.Now())) / f.Speed)
}

// Manual stands still until it is set. It is safe for concurrent use.
type Manual struct{ nanos atomic.Int64 }

// NewManual returns a clock that stands at t.
func NewManual(t time.Time) *Manual {
	m := &Manual{}
	m.Set(t)
	return m
}

// Set moves the clock to t.
func (m *Manual) Set(t time.Time) { m.nanos.Store(t.UnixNano()) }

// Now implements Clock.
func (m *Manual) Now() time.Time { return time.Unix(0, m.nanos.Load()).UTC() }

// Until implements Clock. No amount of waiting reaches a later time, so it answers with a long one.
func (m *Manual) Until(t time.Time) time.Duration {
	if t.After(m.Now()) {
		return time.Hour
	}
	return 0
}
