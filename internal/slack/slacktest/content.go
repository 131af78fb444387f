package slacktest

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Content is a message as Slack would show it.
type Content struct {
	// Text is the text for notifications, and Body that of the blocks, with entities resolved.
	Text, Body string
	Buttons    []Button
	// Mentions and Links are those that are live, sorted. A mention is an id, "here", "channel" or "everyone".
	Mentions, Links []string
}

// Button is a button of a message.
type Button struct {
	Label, ActionID, Value string
}

// node is a block, an element or a text object.
type node struct {
	Type     string `json:"type"`
	BlockID  string `json:"block_id"`
	ActionID string `json:"action_id"`
	Value    string `json:"value"`
	Verbatim bool   `json:"verbatim"`
	// Text is a string in a text object, and a text object elsewhere.
	Text     json.RawMessage            `json:"text"`
	Elements []node                     `json:"elements"`
	Confirm  map[string]json.RawMessage `json:"confirm"`
}

var (
	marked   = regexp.MustCompile(`<([^<>|]*)(?:\|[^<>]*)?>`)
	entity   = regexp.MustCompile(`&(amp|lt|gt);`)
	bareLink = regexp.MustCompile(`https?://\S+|\w+\.(?:com|org|net|io)\b`)
	bareName = regexp.MustCompile(`@(here|channel|everyone)\b`)
)

type reader struct {
	Content
	errs []error
}

// Read checks the arguments of a post or an update against Slack's limits, and returns what they show.
func Read(form url.Values) (Content, error) {
	r := &reader{Content: Content{Text: form.Get("text")}}
	r.length("text", r.Text, 0, 4000)
	r.scan(r.Text, form.Get("parse") == "none")
	r.length("blocks", form.Get("blocks"), 0, 13_000)
	var blocks []node
	if form.Has("blocks") {
		r.errs = append(r.errs, json.Unmarshal([]byte(form.Get("blocks")), &blocks))
	}
	r.count("blocks", len(blocks), 0, 50)
	r.count("text or blocks", len(r.Text)+len(blocks), 1, 1<<20)
	for _, b := range blocks {
		r.block(b)
	}
	r.Mentions, r.Links = slices.Compact(slices.Sorted(slices.Values(r.Mentions))), slices.Compact(slices.Sorted(slices.Values(r.Links)))
	return r.Content, errors.Join(r.errs...)
}

func (r *reader) fail(format string, args ...any) {
	r.errs = append(r.errs, fmt.Errorf(format, args...))
}

func (r *reader) count(what string, n, least, most int) {
	if n < least || n > most {
		r.fail("%s: %d is not within %d to %d", what, n, least, most)
	}
}

func (r *reader) length(what, text string, least, most int) {
	if !utf8.ValidString(text) {
		r.fail("%s is not UTF-8", what)
	}
	r.count("length of "+what, len(utf16.Encode([]rune(text))), least, most)
}

func (r *reader) block(b node) {
	r.length("block_id", b.BlockID, 0, 255)
	switch b.Type {
	case "divider":
	case "header":
		r.Body += r.text("header", r.object(b.Text, "plain_text"), 150) + "\n"
	case "section":
		r.Body += r.text("section", r.object(b.Text, "plain_text", "mrkdwn"), 3000) + "\n"
	case "context":
		r.count("context elements", len(b.Elements), 1, 10)
		for _, e := range b.Elements {
			r.Body += r.text("context", e, 3000) + "\n"
		}
	case "actions":
		r.count("action elements", len(b.Elements), 1, 25)
		for _, e := range b.Elements {
			r.button(e)
		}
	default:
		r.fail("the stand-in does not know the limits of a %q block", b.Type)
	}
}

func (r *reader) button(e node) {
	r.length("action_id", e.ActionID, 1, 255)
	r.length("button value", e.Value, 1, 2000)
	if e.Confirm != nil {
		for part, most := range map[string]int{"title": 100, "text": 300, "confirm": 30, "deny": 30} {
			r.text("confirm "+part, r.object(e.Confirm[part], "plain_text"), most)
		}
	}
	r.Buttons = append(r.Buttons, Button{Label: r.text("button", r.object(e.Text, "plain_text"), 75), ActionID: e.ActionID, Value: e.Value})
}

func (r *reader) object(raw json.RawMessage, types ...string) (n node) {
	if err := json.Unmarshal(raw, &n); err != nil || !slices.Contains(types, n.Type) {
		r.fail("%s is not a text object of type %v", raw, types)
	}
	return n
}

func (r *reader) text(what string, n node, most int) string {
	var text string
	r.errs = append(r.errs, json.Unmarshal(n.Text, &text))
	r.length(what, text, 1, most)
	if n.Type == "mrkdwn" {
		r.scan(text, n.Verbatim)
	}
	return entity.ReplaceAllStringFunc(text, html.UnescapeString)
}

// scan finds what is live in markup.
func (r *reader) scan(text string, verbatim bool) {
	for _, match := range marked.FindAllStringSubmatch(text, -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "!date^"):
		case strings.HasPrefix(target, "!"), strings.HasPrefix(target, "@"), strings.HasPrefix(target, "#"):
			r.Mentions = append(r.Mentions, strings.TrimPrefix(target[1:], "subteam^"))
		default:
			if u, err := url.Parse(target); err != nil || !u.IsAbs() {
				r.fail("%q is not an absolute URL", target)
			}
			r.Links = append(r.Links, entity.ReplaceAllStringFunc(target, html.UnescapeString))
		}
	}
	if strings.ContainsAny(marked.ReplaceAllString(text, ""), "<>") || strings.Contains(entity.ReplaceAllString(text, ""), "&") {
		r.fail("&, < or > is not escaped in %q", text)
	}
	if !verbatim {
		rest := marked.ReplaceAllString(text, " ")
		r.Links = append(r.Links, bareLink.FindAllString(rest, -1)...)
		for _, match := range bareName.FindAllStringSubmatch(rest, -1) {
			r.Mentions = append(r.Mentions, match[1])
		}
	}
}
