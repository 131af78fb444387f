package slacktest

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

const (
	maxSockets = 10
	// patience is how long a test waits for the app. It is far above Slack's three seconds, which a
	// loaded machine cannot be held to; tests check instead that an acknowledgement waits for no slow work.
	patience = time.Minute
)

type sockets struct {
	open    []*websocket.Conn
	tickets []string
	acks    map[string]chan struct{}
}

// Envelope is one delivery over the socket.
type Envelope struct {
	server  *Server
	kind    string
	payload object
	retry   int
	acked   chan struct{}
}

// Acked reports whether the app has acknowledged the envelope yet.
func (e *Envelope) Acked() bool {
	select {
	case <-e.acked:
		return true
	default:
		return false
	}
}

// Wait fails the test unless the app acknowledges the envelope.
func (e *Envelope) Wait() *Envelope {
	e.server.t.Helper()
	select {
	case <-e.acked:
	case <-time.After(patience):
		e.server.t.Fatalf("the app did not acknowledge an envelope of type %s", e.kind)
	}
	return e
}

// Retry sends the same event in a new envelope, as Slack does when it saw no acknowledgement.
func (e *Envelope) Retry() *Envelope { return e.server.send(e.kind, e.payload, e.retry+1) }

// Click presses a button of a message as it was when read, which is what a stale screen does.
func (s *Server) Click(user string, m Message, label string) *Envelope {
	s.t.Helper()
	n := slices.IndexFunc(m.Buttons, func(b Button) bool { return b.Label == label })
	if n < 0 {
		s.t.Fatalf("no %s button on:\n%s", label, m.Body)
	}
	name := strings.ToLower(user)
	return s.send("interactive", object{
		"type": "block_actions", "user": object{"id": user, "username": name, "name": name},
		"channel":   object{"id": Channel, "name": ChannelName},
		"container": object{"type": "message", "channel_id": Channel, "message_ts": m.TS},
		"actions":   []object{{"type": "button", "block_id": "b", "action_id": m.Buttons[n].ActionID, "value": m.Buttons[n].Value}},
	}, 0)
}

// Mention writes to the bot, in a thread unless thread is empty. The text is in Slack's markup.
func (s *Server) Mention(user, thread, text string) *Envelope {
	s.t.Helper()
	text = "<@" + BotUser + "> " + text
	ts := s.Add(Message{User: user, ThreadTS: thread, Content: Content{Text: text, Body: text}})
	return s.send("events_api", object{"type": "event_callback", "event_id": "Ev" + ts, "event": object{
		"type": "app_mention", "user": user, "text": text, "channel": Channel, "ts": ts, "thread_ts": thread, "event_ts": ts,
	}}, 0)
}

// send waits for a socket, and takes each of several in turn.
func (s *Server) send(kind string, payload object, retry int) *Envelope {
	s.t.Helper()
	e := &Envelope{server: s, kind: kind, payload: payload, retry: retry, acked: make(chan struct{})}
	for deadline := time.Now().Add(patience); !s.trySend(e); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("the app has no socket open")
		}
	}
	return e
}

func (s *Server) trySend(e *Envelope) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) == 0 {
		return false
	}
	id := s.nextID("envelope")
	s.acks[id] = e.acked
	s.open = append(s.open[1:], s.open[0])
	return s.open[0].WriteJSON(object{"type": e.kind, "envelope_id": id, "payload": e.payload, "retry_attempt": e.retry}) == nil
}

// Sockets counts the open connections.
func (s *Server) Sockets() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open)
}

// DropSockets cuts every connection with no warning.
func (s *Server) DropSockets() {
	s.retire(func(conn *websocket.Conn) { conn.Close() })
}

// RefreshSockets asks the app to reconnect, as Slack does every few hours.
func (s *Server) RefreshSockets() {
	s.retire(func(conn *websocket.Conn) {
		_ = conn.WriteJSON(object{"type": "disconnect", "reason": "refresh_requested"}) // A dead socket needs no asking.
	})
}

func (s *Server) retire(end func(*websocket.Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.open {
		end(conn)
	}
	s.open = nil
}

func (s *Server) openSocket(url.Values) object {
	if len(s.open) >= maxSockets {
		return s.breach("too_many_websockets", len(s.open))
	}
	ticket := s.nextID("ticket")
	s.tickets = append(s.tickets, ticket)
	return object{"url": "ws" + strings.TrimSuffix(strings.TrimPrefix(s.URL, "http"), "api/") + "link?ticket=" + ticket}
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	conn := s.accept(w, r)
	if conn == nil {
		return
	}
	defer conn.Close()
	// Slack pings, and a client that hears nothing takes the socket for dead.
	closed := make(chan struct{})
	defer close(closed)
	go func() {
		for ping := time.Tick(5 * time.Second); ; {
			select {
			case <-closed:
				return
			case now := <-ping:
				_ = conn.WriteControl(websocket.PingMessage, nil, now.Add(patience)) // The reader sees a dead socket.
			}
		}
	}()
	for s.readAck(conn) {
	}
}

// accept takes each ticket once.
func (s *Server) accept(w http.ResponseWriter, r *http.Request) *websocket.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := slices.Index(s.tickets, r.URL.Query().Get("ticket"))
	if n < 0 || s.down {
		w.WriteHeader(http.StatusServiceUnavailable)
		return nil
	}
	s.tickets = slices.Delete(s.tickets, n, n+1)
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return nil
	}
	s.open = append(s.open, conn)
	_ = conn.WriteJSON(object{"type": "hello", "num_connections": len(s.open)}) // The reader sees a dead socket.
	return conn
}

func (s *Server) readAck(conn *websocket.Conn) bool {
	var ack struct {
		ID string `json:"envelope_id"`
	}
	err := conn.ReadJSON(&ack)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.open = slices.DeleteFunc(s.open, func(c *websocket.Conn) bool { return c == conn })
		return false
	}
	if acked, ok := s.acks[ack.ID]; ok {
		close(acked)
		delete(s.acks, ack.ID)
	}
	return true
}
