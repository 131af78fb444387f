package sim

import (
	"math"
	"math/rand/v2"
	"time"
)

// noise is a stream of random numbers that depends only on a world's seed, a tick and a purpose, so
// any tick can be computed alone and always comes out the same.
type noise struct{ source rand.PCG }

// The purposes of a stream.
const (
	forRequests = iota
	forResources
	forLogs
	forBlips
)

func (w *World) noise(tick, purpose int) noise {
	var n noise
	n.source.Seed(w.key, uint64(tick*4+purpose)*0x9e3779b97f4a7c15)
	return n
}

// uniform is between 0 and 1.
func (n *noise) uniform() float64 { return float64(n.source.Uint64()>>11) / (1 << 53) }

// normal is close to a standard normal: the sum of four uniforms, which is cheap and has no wild tail.
func (n *noise) normal() float64 {
	u := n.source.Uint64()
	sum := u&0xffff + u>>16&0xffff + u>>32&0xffff + u>>48
	return (float64(sum)/0xffff - 2) * math.Sqrt(3)
}

// around is close to 1, with the given relative spread.
func (n *noise) around(spread float64) float64 { return max(0.1, 1+spread*n.normal()) }

// count draws how many events happen when mean are expected.
func (n *noise) count(mean float64) int {
	return n.round(mean, mean)
}

// among draws how many of total events have a property of probability p.
func (n *noise) among(total int, p float64) int {
	mean := float64(total) * p
	return min(total, n.round(mean, mean*(1-p)))
}

func (n *noise) round(mean, variance float64) int {
	spread, carry := n.normal(), n.uniform()
	if mean < 1 {
		spread = 0
	}
	return max(0, int(mean+spread*math.Sqrt(max(0, variance))+carry))
}

// wave swings between -1 and 1.
func wave(at, period time.Duration, phase float64) float64 {
	return math.Sin(2*math.Pi*float64(at)/float64(period) + phase)
}

// ramp rises from 0 to 1 while age goes from 0 to over.
func ramp(age, over time.Duration) float64 { return min(1, max(0, float64(age)/float64(over))) }
