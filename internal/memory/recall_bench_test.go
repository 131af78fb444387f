//go:build bench

package memory_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/memory"
	"github.com/agent99/agent99/internal/store/storetest"
)

var episodeCount = flag.Int("episodes", 100_000, "episodes to recall among")

// randomFault is a noisy occurrence of one of 2,000 faults among 200 services, so that nearly every vector is distinct.
func randomFault(r *rand.Rand) fault {
	symptoms := []string{"errors up", "latency up", "memory up", "CPU up", "traffic down", "restarts up", "deployed", "pool exhausted"}
	sign := func(r *rand.Rand, service int) memory.Sign {
		return memory.Sign{Service: fmt.Sprint("service", service%200), Name: symptoms[r.IntN(len(symptoms))]}
	}
	kind := rand.New(rand.NewPCG(r.Uint64N(2000), 0))
	origin := kind.IntN(200)
	signs := []memory.Sign{sign(kind, origin)}
	for range 9 {
		if s := sign(kind, origin+kind.IntN(5)); r.IntN(8) > 0 {
			signs = append(signs, s)
		}
	}
	for range 1 + r.IntN(2) {
		signs = append(signs, sign(r, r.IntN(200)))
	}
	return seen(signs, suspect(signs[0].Service, brief.Memory, 0.7))
}

// BenchmarkRecall times a whole Consult, and a save with its commit. It fails if the two stores
// ever give different advice.
func BenchmarkRecall(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	sqlite := setup(b)
	postgres := newRig(b, storetest.Open(b, storetest.Postgres(b)(b)), memory.DefaultConfig())
	for range *episodeCount / 100 {
		batch := make([]*incident.Incident, 100)
		for i := range batch {
			batch[i] = randomFault(random).restarted(incident.Verified)
		}
		sqlite.remember(batch...)
		postgres.remember(batch...)
	}
	stores := []struct {
		name string
		*rig
	}{{"sqlite", sqlite}, {"postgres", postgres}}

	b.Run("sqlite/first", func(b *testing.B) {
		var fresh *rig
		before := heapInUse()
		for b.Loop() {
			b.StopTimer()
			fresh = newRig(b, sqlite.store, memory.DefaultConfig())
			require.NoError(b, fresh.Maintain(b.Context())) // As a server does when it starts.
			b.StartTimer()
			fresh.consult(randomFault(random))
		}
		b.ReportMetric((heapInUse()-before)/1e6, "MB-held")
		runtime.KeepAlive(fresh)
	})
	b.Run("agreement", func(b *testing.B) {
		for b.Loop() {
			f := randomFault(random)
			require.Equal(b, sqlite.consult(f), postgres.consult(f))
		}
	})
	for _, s := range stores {
		b.Run(s.name+"/consult", func(b *testing.B) {
			percentiles(b, func() { s.consult(randomFault(random)) })
		})
		b.Run(s.name+"/search", func(b *testing.B) {
			percentiles(b, func() {
				_, err := s.Search(b.Context(), fmt.Sprintf("service%d memory", random.IntN(200)), 5)
				require.NoError(b, err)
			})
		})
		b.Run(s.name+"/idle", func(b *testing.B) {
			percentiles(b, func() { require.NoError(b, s.Maintain(b.Context())) })
		})
		b.Run(s.name+"/save", func(b *testing.B) {
			percentiles(b, func() { s.remember(randomFault(random).restarted(incident.Verified)) })
		})
	}
}

func percentiles(b *testing.B, run func()) {
	var took []time.Duration
	for b.Loop() {
		start := time.Now()
		run()
		took = append(took, time.Since(start))
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
}

func heapInUse() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
