package slack

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	slackapi "github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/agent99/agent99/internal/brief"
)

// Sizes are in bytes after escaping, which are never fewer than the characters that Slack counts.
const (
	// maxSection is under Slack's 3,000, so that two sections fit one message however they are encoded.
	maxSection = 2200
	maxURL     = 2000
	ellipsis   = "…"
)

// escape makes outside text unable to mention or link, given that it is sent verbatim. It also
// removes the characters that could make it read as something else.
func escape(text string) string {
	return slackutilsx.EscapeMessage(strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, text))
}

// cut splits escaped text within limit: after a word if one ends near it, and never inside a character
// or an entity.
func cut(escaped string, limit int) (head, rest string) {
	if len(escaped) <= limit {
		return escaped, ""
	}
	head = strings.ToValidUTF8(escaped[:limit], "")
	if amp := strings.LastIndexByte(head, '&'); amp > strings.LastIndexByte(head, ';') {
		head = head[:amp]
	}
	if space := strings.LastIndexByte(head, ' '); space > limit*3/4 {
		head = head[:space+1]
	}
	return head, escaped[len(head):]
}

// line is outside text as one escaped line of at most limit bytes.
func line(text string, limit int) string {
	text = strings.TrimSpace(escape(text))
	if len(text) <= limit {
		return text
	}
	head, _ := cut(text, limit-len(ellipsis))
	return strings.TrimSpace(head) + ellipsis
}

// preformatted keeps the lines and indents of outside text, in at most limit bytes and the fences.
func preformatted(text string, limit int) string {
	lines := strings.Split(strings.ReplaceAll(strings.TrimRight(text, "\n"), "`", "'"), "\n")
	for n := range lines {
		lines[n] = escape(lines[n])
	}
	head, rest := cut(strings.Join(lines, "\n"), limit-len(ellipsis))
	if strings.TrimSpace(head) == "" {
		return ""
	}
	if rest != "" {
		head += ellipsis
	}
	return "```\n" + head + "\n```"
}

// link links an escaped label, or returns "" for an address that Slack would refuse the whole message for.
func link(address, label string, limit int) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	}
	address = escape(strings.NewReplacer("|", "%7C", " ", "%20", "<", "%3C", ">", "%3E").Replace(u.String()))
	if len(address) > limit {
		return ""
	}
	return "<" + address + "|" + label + ">"
}

func mentions(ids []string) string {
	marked := make([]string, len(ids))
	for n, id := range ids {
		if marked[n] = "<@" + id + ">"; isGroup(id) {
			marked[n] = "<!subteam^" + id + ">"
		}
	}
	return strings.Join(marked, " ")
}

// localTime shows in each reader's own time zone.
func localTime(t time.Time) string {
	return fmt.Sprintf("<!date^%d^{date_short_pretty} {time}|%s>", max(t.Unix(), 0), t.UTC().Format("2 Jan 15:04 UTC"))
}

// percent is escaped, since a small confidence reads "<1%".
func percent(confidence float64) string { return escape(brief.Percent(confidence)) }

// labelled is empty if text is.
func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + text
}

// join leaves out the empty parts.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// mrkdwn is always verbatim: otherwise Slack turns bare URLs and "@here" into live ones.
func mrkdwn(text string) *slackapi.TextBlockObject {
	return slackapi.NewTextBlockObject(slackapi.MarkdownType, text, false, true)
}

func plain(text string) *slackapi.TextBlockObject {
	return slackapi.NewTextBlockObject(slackapi.PlainTextType, text, false, false)
}

func section(text string) slackapi.Block { return slackapi.NewSectionBlock(mrkdwn(text), nil, nil) }

func footnote(text string) slackapi.Block { return slackapi.NewContextBlock("", mrkdwn(text)) }

func sections(texts []string) []slackapi.Block {
	var blocks []slackapi.Block
	for _, text := range texts {
		blocks = append(blocks, section(text))
	}
	return blocks
}

// pages splits long text into the texts of sections, between lines wherever a line fits one.
type pages struct {
	full []string
	// page holds the whole lines of the section being filled, and line what follows them.
	page, line string
}

// markup adds a piece that is already escaped, and is not split.
func (p *pages) markup(s string) {
	if len(p.line)+len(s) > maxSection {
		p.endLine()
	}
	p.line += s
}

// text adds outside text.
func (p *pages) text(s string) {
	for rest := escape(s); rest != ""; {
		var head string
		head, rest = cut(rest, maxSection/4)
		p.markup(head)
	}
}

func (p *pages) endLine() {
	if len(p.page)+len(p.line) > maxSection {
		p.endPage()
	}
	p.page, p.line = p.page+strings.TrimRight(p.line, " ")+"\n", ""
}

func (p *pages) endPage() {
	if text := strings.TrimSpace(p.page); text != "" {
		p.full = append(p.full, text)
	}
	p.page = ""
}

func (p *pages) finish() []string {
	p.endLine()
	p.endPage()
	return p.full
}
