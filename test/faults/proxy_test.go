//go:build real

package faults

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// proxy stands between the replicas and PostgreSQL, to cut connections and to see commits.
type proxy struct {
	url string
	// committed, when set, is called after each commit that wrote, before its client hears of it.
	committed atomic.Pointer[func()]

	mu          sync.Mutex
	connections map[net.Conn]bool
}

func startProxy(t *testing.T, addr, databaseURL string) *proxy {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{url: strings.Replace(databaseURL, addr, l.Addr().String(), 1), connections: map[net.Conn]bool{}}
	t.Cleanup(func() {
		l.Close()
		p.cut()
	})
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			go p.relay(client, addr)
		}
	}()
	return p
}

func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.connections {
		c.Close()
	}
	clear(p.connections)
}

func (p *proxy) relay(client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	p.mu.Lock()
	p.connections[client] = true
	p.mu.Unlock()
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()

	// Each message from the server is a type, a length that counts itself, and a body.
	in, out := bufio.NewReader(server), bufio.NewWriter(client)
	for wrote := false; ; {
		head, err := in.Peek(5)
		if err != nil {
			return
		}
		message := make([]byte, 1+binary.BigEndian.Uint32(head[1:]))
		if _, err := io.ReadFull(in, message); err != nil {
			return
		}
		switch kind, body := message[0], message[5:]; {
		case kind == 'C' && !bytes.HasSuffix(body, []byte(" 0\x00")): // A command changed rows, unless it is a SELECT.
			wrote = wrote || bytes.HasPrefix(body, []byte("INSERT")) || bytes.HasPrefix(body, []byte("UPDATE")) || bytes.HasPrefix(body, []byte("DELETE"))
		case kind == 'Z' && body[0] == 'I': // Ready, and outside a transaction.
			if hook := p.committed.Load(); hook != nil && wrote {
				(*hook)()
			}
			wrote = false
		}
		if _, err := out.Write(message); err != nil || in.Buffered() == 0 && out.Flush() != nil {
			return
		}
	}
}
