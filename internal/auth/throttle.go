package auth

import (
	"crypto/sha256"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	guessesPerMinute = 10
	// maxClients bounds the memory of a throttle. Clients beyond it share one allowance.
	maxClients = 10_000
)

// throttle limits the wrong tokens that a client may try. It counts distinct ones, so that a script
// left running with an old token does not lock out the people who share its address.
type throttle struct {
	proxies []netip.Prefix

	mu      sync.Mutex
	since   time.Time
	guesses map[netip.Prefix][][sha256.Size]byte
}

// admit records an attempt. Past the limit it refuses the right token too, or guessing could go on.
func (t *throttle) admit(r *http.Request, given string, right bool) error {
	client := t.client(r)
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.since) >= time.Minute {
		t.since, t.guesses = time.Now(), map[netip.Prefix][][sha256.Size]byte{}
	}
	if t.guesses[client] == nil && len(t.guesses) >= maxClients {
		client = netip.Prefix{}
	}
	if len(t.guesses[client]) >= guessesPerMinute {
		return ErrThrottled
	}
	if guess := sha256.Sum256([]byte(given)); !right && !slices.Contains(t.guesses[client], guess) {
		t.guesses[client] = append(t.guesses[client], guess)
	}
	return nil
}

// client is the nearest address that is not a trusted proxy. For IPv6 it is the /64, which one host can fill.
func (t *throttle) client(r *http.Request) netip.Prefix {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // Peers with no address share the zero one.
	addr := peer.Addr().Unmap()
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		before := forwarded(strings.TrimSpace(hop))
		if !before.IsValid() || !slices.ContainsFunc(t.proxies, func(p netip.Prefix) bool { return p.Contains(addr) }) {
			break
		}
		addr = before.Unmap()
	}
	return netip.PrefixFrom(addr, min(addr.BitLen(), 64)).Masked()
}

// forwarded reads one hop, which some proxies write with the client's port. What is neither gives the zero address.
func forwarded(hop string) netip.Addr {
	if withPort, err := netip.ParseAddrPort(hop); err == nil {
		return withPort.Addr()
	}
	addr, _ := netip.ParseAddr(hop)
	return addr
}
