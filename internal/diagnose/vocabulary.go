package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Config is the `diagnosis` section of the settings.
type Config struct {
	// Vocabulary adds, for a kind of metric, words or phrases that mark it in a metric's name. They
	// are tried before the built-in ones.
	Vocabulary map[string][]string `yaml:"vocabulary"`
}

// DefaultConfig returns the built-in vocabulary alone.
func DefaultConfig() Config { return Config{} }

// Validate checks the settings.
func (c Config) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(c.Vocabulary)) {
		if _, ok := metricKinds[name]; !ok {
			return fmt.Errorf("diagnosis.vocabulary.%s is not a kind of metric: use one of %s", name, strings.Join(slices.Sorted(maps.Keys(metricKinds)), ", "))
		}
		for _, phrase := range c.Vocabulary[name] {
			if strings.TrimSpace(words(phrase)) == "" {
				return fmt.Errorf("diagnosis.vocabulary.%s holds %q: give a word from the metric's name", name, phrase)
			}
		}
	}
	return nil
}

// kind is what an observation measures.
type kind int

const (
	other kind = iota
	ignored

	// What a service's callers get from it.
	latency
	failures
	successes
	traffic
	outboundLatency

	// What it uses.
	cpu
	throttling
	cpuWait
	memory
	garbage
	disk
	pool
	sockets
	inFlight
	packetLoss
	hostResource

	// Whether it is there.
	up
	restarts
	silence
	stopped
	noData

	// What its spans show.
	selfTime
	transit
	ownErrors
	unanswered
	rejected
	lostCalls

	// What it logs.
	errorLog
	lostLog
	newLog

	kinds
)

// metricKinds are the kinds that a metric can have, by their names in the settings.
var metricKinds = map[string]kind{
	"latency": latency, "errors": failures, "success": successes, "traffic": traffic, "cpu": cpu, "throttling": throttling,
	"memory": memory, "disk": disk, "pool": pool, "sockets": sockets, "in_flight": inFlight, "packet_loss": packetLoss,
	"up": up, "restarts": restarts, "ignore": ignored,
}

// term gives a kind to the names that hold one of its phrases. A phrase matches whole words, or
// their beginning when it ends in *.
type term struct {
	kind    kind
	phrases string
}

const restartWords = "restart*,oom*,crash*"

// builtIn is tried in order, so the more telling words come first: "gc_duration" is no latency.
var builtIn = []term{
	{ignored, "bucket,limit,limits,quota,capacity,spec,info,uptime,start time,timestamp,created,idle,free,memory available,mem available,avail bytes,max fds,connections max,resource requests"},
	{hostResource, "node cpu,node memory,node mem,node network,node disk,host cpu,host memory,host mem"},
	{restarts, restartWords},
	// The page cache grows with every file that is touched, and is given back on demand.
	{ignored, "memory cache,memory cached,mem cache,page cache,mapped file,inactive file,active file,memory max usage,last seen"},
	{other, "memory failures,page fault*,pgfault,pgmajfault"},
	{cpuWait, "pressure cpu,cpu pressure,steal,runqueue,run queue"},
	{throttling, "throttl*,cfs"},
	{garbage, "gc,garbage"},
	{cpu, "cpu*,eventloop,event loop,load1,load average"},
	{memory, "mem,memory,memstats,heap,rss,working set,swap"},
	{disk, "disk*,fs,filesystem,blkio,iops,iowait,io"},
	{packetLoss, "retrans*,packet loss,packets dropped,packet drop*,network drop*,network error*,receive errors,transmit errors"},
	{inFlight, "thread*,goroutine*,handles,in flight,inflight,active requests,concurren*,queue*,backlog,lag,numbackends,connected clients"},
	{pool, "pool,hikari*,db client connection*,sql in use,sql wait,connections active,connections pending"},
	{sockets, "socket*,fds,file descriptors,connections,conns"},
	{ignored, "request bytes,response bytes,request size,response size,bytes p 50,bytes p 90,bytes p 95,bytes p 99"},
	{outboundLatency, "client latency,client duration,client request duration"},
	{failures, "error*,err,errs,fail*,fault*,5xx,exception*,timeouts"},
	{successes, "success*,availability"},
	{traffic, "duration count,seconds count,milliseconds count,ms count,latency count"},
	{latency, "latenc*,duration,response time,resp time,rt,mrt,rtt,lat,delay,elapsed,slow*,p 50,p 75,p 90,p 95,p 99"},
	{up, "up,ready,healthy,alive,replicas available,down"},
	{ignored, "network,net,bytes,packets,rx,tx,syscall*"},
	{traffic, "request*,req,reqs,rps,qps,tps,rpm,throughput,workload,load,calls,ops,traffic,hits,count"},
}

// vocabulary classifies metric names, and remembers them since every service has the same few.
type vocabulary struct {
	terms []term
	known map[string]kind
}

func newVocabulary(cfg Config) *vocabulary {
	v := &vocabulary{known: map[string]kind{}}
	for _, name := range slices.Sorted(maps.Keys(cfg.Vocabulary)) {
		for _, phrase := range cfg.Vocabulary[name] {
			v.terms = append(v.terms, term{metricKinds[name], strings.ReplaceAll(phrase, ",", " ")})
		}
	}
	v.terms = append(v.terms, builtIn...)
	return v
}

func (v *vocabulary) kindOf(name string) kind {
	k, ok := v.known[name]
	if !ok {
		text := words(name)
		if i := slices.IndexFunc(v.terms, func(t term) bool { return says(text, t.phrases) }); i >= 0 {
			k = v.terms[i].kind
		}
		v.known[name] = k
	}
	return k
}

// says reports whether text, as words returns it, holds one of the comma-separated phrases.
func says(text, phrases string) bool {
	for phrase := range strings.SplitSeq(phrases, ",") {
		want := words(phrase)
		if strings.HasSuffix(phrase, "*") {
			want = strings.TrimSuffix(want, " ")
		}
		if strings.Contains(text, want) {
			return true
		}
	}
	return false
}

// words splits a name at punctuation, humps and digits: "HTTPLatencyP90(s)" gives " http latency p 90 s ".
func words(name string) string {
	runes := []rune(name)
	out := make([]rune, 1, len(runes)+8)
	out[0] = ' '
	gap := func() {
		if out[len(out)-1] != ' ' {
			out = append(out, ' ')
		}
	}
	for i, r := range runes {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			gap()
			continue
		}
		if i > 0 {
			last := runes[i-1]
			hump := unicode.IsUpper(r) && (unicode.IsLower(last) || i+1 < len(runes) && unicode.IsLower(runes[i+1]))
			if hump || unicode.IsDigit(r) != unicode.IsDigit(last) {
				gap()
			}
		}
		out = append(out, unicode.ToLower(r))
	}
	gap()
	return string(out)
}
