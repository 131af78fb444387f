// Package modeltest is a scripted stand-in for the three model APIs. It turns down what their
// documentation says the real ones do, and fails the test when it has to.
package modeltest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/agent99/agent99/internal/reason"
)

// Key is the API key that the server takes.
const Key = "stand-in-key"

// Vendors lists the APIs that the server speaks.
var Vendors = []reason.Vendor{reason.Anthropic, reason.OpenAI, reason.Compatible}

// Request is a request as a script sees it, whatever the API.
type Request struct {
	Model     string
	MaxTokens int
	Tools     []string
	// Turn counts the model's earlier turns in the conversation.
	Turn int
	// Opening is the first message, and Results are all the tool results so far.
	Opening string
	Results []string
	Body    string
	Header  http.Header
	// Tokens is what the server charges for the input.
	Tokens int
}

// Offers reports whether the request offers a tool.
func (r Request) Offers(tool string) bool { return slices.Contains(r.Tools, tool) }

// Call is a tool call, with its arguments in JSON.
type Call struct{ Name, Arguments string }

// Reply is what the server does with a request.
type Reply struct {
	Text  string
	Calls []Call
	// Stop is reason.Finished by default.
	Stop reason.Stop
	// Status, if set, is an HTTP error to send instead. 200 sends an error in the stream.
	Status int
	// Hang sends nothing until the client goes.
	Hang bool
	// Wordy spends every output token allowed, and Unmetered reports no usage.
	Wordy, Unmetered bool
}

// Use replies with one tool call.
func Use(name, arguments string) Reply { return Reply{Calls: []Call{{name, arguments}}} }

// Conclude replies with a conclusion, whose hypotheses are JSON objects.
func Conclude(hypotheses ...string) Reply {
	return Use("conclude", `{"hypotheses":[`+strings.Join(hypotheses, ",")+`]}`)
}

// Turns is a script that gives each reply in its turn, and then repeats the last.
func Turns(replies ...Reply) func(Request) Reply {
	return func(r Request) Reply { return replies[min(r.Turn, len(replies)-1)] }
}

// Server is a running stand-in.
type Server struct {
	URL    string
	t      testing.TB
	script func(Request) Reply

	mu       sync.Mutex
	requests []Request
	billed   int
}

// Start runs a server on loopback until the test ends.
func Start(t testing.TB, script func(Request) Reply) *Server {
	s := &Server{t: t, script: script}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", s.handler(messagesAPI{}))
	mux.Handle("POST /v1/responses", s.handler(responsesAPI{}))
	mux.Handle("POST /v1/chat/completions", s.handler(chatAPI{}))
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Config points a vendor's provider at the server, with the models "main" and "spare".
func (s *Server) Config(vendor reason.Vendor) reason.Config {
	c := reason.DefaultConfig()
	c.Provider, c.Name, c.Fallback, c.APIKey, c.BaseURL = vendor, "main", "spare", Key, s.URL
	if vendor != reason.Anthropic {
		c.BaseURL += "/v1"
	}
	return c
}

// Requests returns the requests that reached the script.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Billed is the tokens that the server has charged for.
func (s *Server) Billed() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.billed
}

// api is one wire format.
type api interface {
	// read checks a request against the rules. seal stands for all that the next turn is bound to.
	read(body []byte) (r Request, seal string, err error)
	write(w stream, a answer)
}

// answer is a reply with what the wire needs besides.
type answer struct {
	Reply
	seal          string
	turn          int
	input, output int
}

func (a answer) callID(i int) string { return fmt.Sprintf("call_%d_%d", a.turn, i) }

func (s *Server) handler(format api) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if key := cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")); key != Key {
			refuse(w, http.StatusUnauthorized, "Incorrect API key provided: "+key)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The client has gone.
		}
		request, seal, err := format.read(body)
		if err != nil {
			s.t.Errorf("the real API would answer 400: %v", err)
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
		request.Body, request.Header, request.Tokens = string(body), r.Header, len(body)/4
		s.mu.Lock()
		s.requests = append(s.requests, request)
		s.mu.Unlock()
		reply := s.script(request)
		switch {
		case reply.Hang:
			<-r.Context().Done()
		case reply.Status > http.StatusOK:
			refuse(w, reply.Status, "scripted failure")
		default:
			w.Header().Set("Content-Type", "text/event-stream")
			format.write(stream{w}, s.bill(request, reply, seal))
		}
	}
}

func (s *Server) bill(request Request, reply Reply, seal string) answer {
	a := answer{Reply: reply, seal: seal, turn: request.Turn, input: request.Tokens, output: 10 + len(fmt.Sprint(reply.Text, reply.Calls))/4}
	a.Stop = cmp.Or(a.Stop, reason.Finished)
	if reply.Wordy {
		a.output = request.MaxTokens
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.billed += a.input + a.output
	if reply.Unmetered {
		a.input, a.output = 0, 0
	}
	return a
}

type object = map[string]any

func failure(message string) object {
	return object{"type": "error", "error": object{"type": "api_error", "message": message}}
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After-Ms", "1")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(failure(message)) // The client has gone if this fails.
}

type stream struct{ w http.ResponseWriter }

// send writes a server-sent event, named for its type if it has one.
func (s stream) send(event object) {
	if kind, ok := event["type"]; ok {
		fmt.Fprintf(s.w, "event: %s\n", kind)
	}
	data, _ := json.Marshal(event) // Scripts hold only strings and numbers.
	fmt.Fprintf(s.w, "data: %s\n\n", data)
	s.w.(http.Flusher).Flush()
}

// pieces splits text as a stream would.
func pieces(text string) []string {
	var parts []string
	for part := range slices.Chunk([]rune(text), 24) {
		parts = append(parts, string(part))
	}
	return parts
}

// sign stands for a vendor's signature over a conversation so far.
func sign(parts ...any) string {
	text, _ := json.Marshal(parts) // They were decoded from JSON.
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// openCalls are the ids of tool calls that await a result.
type openCalls []string

func (o *openCalls) answer(id string) error {
	i := slices.Index(*o, id)
	if i < 0 {
		return fmt.Errorf("the result for %q answers no open tool call", id)
	}
	*o = slices.Delete(*o, i, i+1)
	return nil
}

func (o openCalls) closed() error {
	if len(o) > 0 {
		return fmt.Errorf("the tool calls %v have no result", o)
	}
	return nil
}
