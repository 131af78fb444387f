package slacktest

import (
	"encoding/json"
	"fmt"
	"iter"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// Message is a message in Channel.
type Message struct {
	TS, ThreadTS string
	User, BotID  string
	Content
	Metadata Metadata
	// Pinged lists who was notified. Only a post notifies; an edit never does.
	Pinged    []string
	Broadcast bool
	// VisibleTo is set for a private message.
	VisibleTo string
	Edits     int
}

// Metadata is what an app attached to a message.
type Metadata struct {
	EventType string            `json:"event_type"`
	Payload   map[string]string `json:"event_payload"`
}

type workspace struct {
	messages []*Message
	last     int64
}

// Roots returns the public messages that are not replies, oldest first.
func (s *Server) Roots() []Message { return s.Thread("") }

// Thread returns the public replies to a message, oldest first.
func (s *Server) Thread(ts string) []Message {
	return s.matching(func(m *Message) bool { return m.VisibleTo == "" && m.ThreadTS == ts })
}

// Whispers returns the private messages to a member, oldest first.
func (s *Server) Whispers(user string) []Message {
	return s.matching(func(m *Message) bool { return m.VisibleTo == user })
}

func (s *Server) matching(keep func(*Message) bool) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []Message
	for _, m := range s.messages {
		if keep(m) {
			found = append(found, *m)
		}
	}
	return found
}

// Add posts a message from someone else, and returns its timestamp.
func (s *Server) Add(m Message) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.add(&m)
}

// Delete removes a message, as an administrator can.
func (s *Server) Delete(ts string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages = slices.DeleteFunc(s.messages, func(m *Message) bool { return m.TS == ts })
}

func (w *workspace) add(m *Message) string {
	w.last = max(w.last+1, time.Now().UnixMicro())
	m.TS = fmt.Sprintf("%010d.%06d", w.last/1e6, w.last%1e6)
	w.messages = append(w.messages, m)
	return m.TS
}

func (w *workspace) find(ts string) *Message {
	if n := slices.IndexFunc(w.messages, func(m *Message) bool { return m.TS == ts && m.VisibleTo == "" }); n >= 0 {
		return w.messages[n]
	}
	return nil
}

func checkChannel(form url.Values) object {
	switch form.Get("channel") {
	case Channel:
		return nil
	case OtherChannel:
		return failure("not_in_channel")
	}
	return failure("channel_not_found")
}

// write sets a message's content from a call, and returns the refusal if there is one. As in Slack,
// metadata that is left out is kept.
func (s *Server) write(m *Message, form url.Values) object {
	if refusal := checkChannel(form); refusal != nil {
		return refusal
	}
	content, err := Read(form)
	if err != nil {
		return s.breach("invalid_blocks", err)
	}
	if form.Has("metadata") {
		var metadata Metadata
		err := json.Unmarshal([]byte(form.Get("metadata")), &metadata)
		if ok, _ := regexp.MatchString(`^[\w-]+$`, metadata.EventType); err != nil || !ok {
			return s.breach("invalid_metadata_format", form.Get("metadata"))
		}
		m.Metadata = metadata
	}
	m.Content = content
	return nil
}

func (s *Server) postMessage(form url.Values) object {
	m := &Message{User: BotUser, BotID: BotID, ThreadTS: form.Get("thread_ts"), Broadcast: form.Get("reply_broadcast") == "true"}
	if refusal := s.write(m, form); refusal != nil {
		return refusal
	}
	if form.Get("unfurl_links") != "false" || form.Get("unfurl_media") != "false" {
		s.t.Errorf("Slack would fetch the links of %q", m.Text)
	}
	m.Pinged = m.Mentions
	return object{"channel": Channel, "ts": s.add(m)}
}

func (s *Server) postEphemeral(form url.Values) object {
	m := &Message{User: BotUser, BotID: BotID, ThreadTS: form.Get("thread_ts"), VisibleTo: form.Get("user")}
	if refusal := s.write(m, form); refusal != nil {
		return refusal
	}
	return object{"message_ts": s.add(m)}
}

func (s *Server) update(form url.Values) object {
	m := s.find(form.Get("ts"))
	if m == nil {
		return failure("message_not_found")
	}
	if m.BotID != BotID {
		return failure("cant_update_message")
	}
	if refusal := s.write(m, form); refusal != nil {
		return refusal
	}
	m.Edits++
	return object{"channel": Channel, "ts": m.TS}
}

func (s *Server) history(form url.Values) object {
	oldest, _ := strconv.ParseFloat(form.Get("oldest"), 64) // It is optional.
	return s.page(form, slices.Backward(s.messages), func(m *Message) bool {
		at, _ := strconv.ParseFloat(m.TS, 64) // The server wrote it.
		return at > oldest && (m.ThreadTS == "" || m.Broadcast)
	})
}

func (s *Server) replies(form url.Values) object {
	root := form.Get("ts")
	if s.find(root) == nil {
		return failure("thread_not_found")
	}
	return s.page(form, slices.All(s.messages), func(m *Message) bool { return m.TS == root || m.ThreadTS == root })
}

// page keeps the first page short, as Slack may, so that a caller that ignores the cursor is caught.
func (s *Server) page(form url.Values, all iter.Seq2[int, *Message], keep func(*Message) bool) object {
	if refusal := checkChannel(form); refusal != nil {
		return refusal
	}
	cursor, size := form.Get("cursor"), 2
	if cursor != "" {
		size = 100
	}
	page := []object{}
	for _, m := range all {
		if m.TS == cursor {
			cursor = ""
		}
		if cursor != "" || m.VisibleTo != "" || !keep(m) {
			continue
		}
		if len(page) == size {
			return object{"messages": page, "has_more": true, "response_metadata": object{"next_cursor": m.TS}}
		}
		page = append(page, s.encode(m, form))
	}
	return object{"messages": page}
}

func (s *Server) encode(m *Message, form url.Values) object {
	o := object{"type": "message", "ts": m.TS, "thread_ts": m.ThreadTS, "user": m.User, "bot_id": m.BotID, "text": m.Text}
	o["metadata"] = object{"event_type": m.Metadata.EventType}
	if all, _ := strconv.ParseBool(form.Get("include_all_metadata")); all {
		o["metadata"] = m.Metadata
	}
	return o
}
