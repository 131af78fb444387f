// Package slacktest is a local stand-in for Slack's Web API and Socket Mode. It enforces the limits
// that Slack documents, and shares no code with the library that the product calls it with.
package slacktest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// What the workspace holds.
const (
	BotToken    = "xoxb-stand-in"
	AppToken    = "xapp-stand-in"
	BotID       = "B0AGENT"
	BotUser     = "U0AGENT"
	Channel     = "C0INCIDENTS"
	ChannelName = "incidents"
	// OtherChannel exists, but the bot is not in it.
	OtherChannel = "C0OTHER"
	// Group is a user group whose one member is GroupMember.
	Group       = "S0ONCALL"
	GroupMember = "U0ONCALL"
	// Deactivated is a member who has left. Every other member id exists, and is named in lower case.
	Deactivated = "U0LEFT"
)

// Fault is what goes wrong with one call.
type Fault struct {
	// RetryAfter answers 429.
	RetryAfter time.Duration
	// Error answers with this code.
	Error string
	// LoseAnswer lets the call take effect and then answers 502, after calling Meanwhile if it is set.
	LoseAnswer bool
	Meanwhile  func()
}

// Server is one workspace with one app. Any breach of a limit fails the test that made it.
type Server struct {
	// URL is the value for api_url. It is served only after Start.
	URL string

	t  testing.TB
	mu sync.Mutex
	workspace
	sockets
	scopes []string
	down   bool
	faults map[string][]Fault
	calls  map[string]int
	// posts allows one a second with short bursts; recent holds the last minute's calls of other methods.
	posts     *rate.Limiter
	unlimited bool
	recent    map[string][]time.Time
}

// New returns a server that is reached only through RoundTrip, and so works on synctest's clock.
func New(t testing.TB) *Server {
	return &Server{
		URL: "http://127.0.0.1/api/", t: t, faults: map[string][]Fault{}, calls: map[string]int{},
		sockets: sockets{acks: map[string]chan struct{}{}},
		posts:   rate.NewLimiter(1, 6), recent: map[string][]time.Time{},
		scopes: []string{
			"app_mentions:read", "channels:history", "channels:read", "chat:write",
			"groups:history", "groups:read", "usergroups:read", "users:read",
		},
	}
}

// Start returns a server that listens on loopback until the test ends.
func Start(t testing.TB) *Server {
	s := New(t)
	server := httptest.NewServer(s)
	s.URL = server.URL + "/api/"
	t.Cleanup(func() {
		s.SetDown(true)
		server.Close()
	})
	return s
}

// RoundTrip serves a call with no network.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r.Clone(r.Context()))
	return w.Result(), nil
}

// SetDown makes every call answer 503 and drops the sockets, or ends that.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	s.down = down
	s.mu.Unlock()
	if down {
		s.DropSockets()
	}
}

// Fail queues faults for the next calls of a method. The zero Fault lets a call through.
func (s *Server) Fail(method string, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[method] = append(s.faults[method], faults...)
}

// Revoke takes a scope from the bot token.
func (s *Server) Revoke(scope string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scopes = slices.DeleteFunc(s.scopes, func(granted string) bool { return granted == scope })
}

// Calls counts the calls of a method, failed ones included.
func (s *Server) Calls(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[method]
}

// object is a JSON object.
type object = map[string]any

func failure(code string) object { return object{"error": code} }

type method struct {
	serve func(*Server, url.Values) object
	scope string
	// perMinute is the method's rate tier, and 0 for chat.postMessage, which has a limit of its own.
	perMinute int
}

func methods() map[string]method {
	return map[string]method{
		"auth.test":             {(*Server).authTest, "", 100},
		"apps.connections.open": {(*Server).openSocket, "", 50},
		"chat.postMessage":      {(*Server).postMessage, "chat:write", 0},
		"chat.postEphemeral":    {(*Server).postEphemeral, "chat:write", 100},
		"chat.update":           {(*Server).update, "chat:write", 50},
		"conversations.history": {(*Server).history, "channels:history", 50},
		"conversations.replies": {(*Server).replies, "channels:history", 50},
		"conversations.info":    {(*Server).channelInfo, "channels:read", 50},
		"users.conversations":   {(*Server).ownChannels, "channels:read", 50},
		"users.info":            {(*Server).userInfo, "users:read", 100},
		"usergroups.users.list": {(*Server).groupMembers, "usergroups:read", 20},
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, isAPI := strings.CutPrefix(r.URL.Path, "/api/")
	if !isAPI {
		s.serveSocket(w, r)
		return
	}
	if err := r.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		r.Form.Set("token", token)
	}
	answer, fault := s.call(name, r.Form, w.Header())
	switch {
	case fault.RetryAfter > 0:
		w.Header().Set("Retry-After", strconv.Itoa(int(fault.RetryAfter.Seconds())))
		w.WriteHeader(http.StatusTooManyRequests)
	case fault.LoseAnswer:
		if fault.Meanwhile != nil {
			fault.Meanwhile()
		}
		w.WriteHeader(http.StatusBadGateway)
	case answer == nil:
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		answer["ok"] = answer["error"] == nil
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // The caller may have been killed.
	}
}

func (s *Server) call(name string, form url.Values, header http.Header) (object, Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[name]++
	if s.down {
		return nil, Fault{}
	}
	var fault Fault
	if queue := s.faults[name]; len(queue) > 0 {
		fault, s.faults[name] = queue[0], queue[1:]
	}
	token := BotToken
	if name == "apps.connections.open" {
		token = AppToken
	}
	header.Set("X-OAuth-Scopes", strings.Join(s.scopes, ","))
	switch m, known := methods()[name]; {
	case fault.RetryAfter > 0 || fault.Error != "":
		return failure(fault.Error), fault
	case !known:
		return s.breach("unknown_method", name), fault
	case form.Get("token") != token:
		return failure("invalid_auth"), fault
	case m.scope != "" && !slices.Contains(s.scopes, m.scope):
		return object{"error": "missing_scope", "needed": m.scope}, fault
	case !s.withinRate(name, m.perMinute):
		return s.breach("ratelimited", name), Fault{RetryAfter: time.Second}
	default:
		return m.serve(s, form), fault
	}
}

// LiftRateLimits is for a test that restarts the app so often that no app could keep to them.
func (s *Server) LiftRateLimits() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unlimited = true
}

func (s *Server) withinRate(name string, perMinute int) bool {
	if s.unlimited {
		return true
	}
	if perMinute == 0 {
		return s.posts.Allow()
	}
	s.recent[name] = append(slices.DeleteFunc(s.recent[name], func(t time.Time) bool { return time.Since(t) >= time.Minute }), time.Now())
	return len(s.recent[name]) <= perMinute
}

func (s *Server) breach(code string, detail any) object {
	s.t.Errorf("Slack would answer %s: %v", code, detail)
	return failure(code)
}

func (*Server) authTest(url.Values) object {
	return object{"team": "Stand-in", "team_id": "T0TEAM", "user": "agent99", "user_id": BotUser, "bot_id": BotID}
}

func (*Server) channelInfo(form url.Values) object {
	switch id := form.Get("channel"); id {
	case Channel:
		return object{"channel": object{"id": id, "name": ChannelName, "is_member": true}}
	case OtherChannel:
		return object{"channel": object{"id": id, "name": "other"}}
	}
	return failure("channel_not_found")
}

// ownChannels starts with an empty page, as Slack may.
func (*Server) ownChannels(form url.Values) object {
	if form.Get("cursor") == "" {
		return object{"channels": []object{}, "response_metadata": object{"next_cursor": "more"}}
	}
	return object{"channels": []object{{"id": Channel, "name": ChannelName}}}
}

func (*Server) userInfo(form url.Values) object {
	id := form.Get("user")
	return object{"user": object{"id": id, "name": strings.ToLower(id), "deleted": id == Deactivated}}
}

func (*Server) groupMembers(form url.Values) object {
	if form.Get("usergroup") != Group {
		return failure("no_such_subteam")
	}
	return object{"users": []string{GroupMember}}
}

// nextID returns a value that no other call has, with the lock held.
func (s *Server) nextID(prefix string) string {
	s.calls[prefix]++
	return fmt.Sprintf("%s%d", prefix, s.calls[prefix])
}
