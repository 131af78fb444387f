package tools

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/secret"
)

// Tokens estimates what a model's tokenizer makes of text, erring high: one token for each three
// letters of a word, each digit, each mark and each byte outside ASCII.
func Tokens(text string) int {
	tokens, letters := 0, 0
	for i := range len(text) {
		switch c := text[i]; {
		case 'a' <= c && c <= 'z' && letters%3 != 0:
			letters++
		case 'a' <= c|0x20 && c|0x20 <= 'z':
			tokens, letters = tokens+1, 1
		case c == ' ':
			letters = 0
		default:
			tokens, letters = tokens+1, 0
		}
	}
	return tokens
}

// Line makes outside text one masked line of at most limit characters, so that it cannot pass for
// lines of our own or hide words in characters that do not print.
func Line(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) || unicode.IsSpace(r) {
			return r
		}
		return -1
	}, text)
	runes := []rune(strings.Join(strings.Fields(secret.Mask(text)), " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "…"
	}
	return string(runes)
}

// maxLine is the most characters in one line of a result.
const maxLine = 400

// Fit joins as many of the lines as fit in so many tokens, and says how many it cut.
func Fit(lines []string, tokens int) string {
	const noticeTokens = 20
	var out strings.Builder
	for i, line := range lines {
		line = Line(line, maxLine)
		if tokens -= Tokens(line) + 1; tokens < noticeTokens {
			fmt.Fprintf(&out, "(%d of %d lines cut)\n", len(lines)-i, len(lines))
			break
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}

var dataTag = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)<(\s*/?\s*data)`) })

// Wrap marks text as data for a model. The text cannot close the wrapper.
func Wrap(text string) string {
	return "<data>\n" + dataTag().ReplaceAllString(strings.TrimSpace(text), "($1") + "\n</data>"
}

// Cite is a piece of evidence as a model reads it.
func Cite(e brief.Evidence) string {
	if e.Service == "" {
		return fmt.Sprintf("[%s] %s", e.ID, e.Text)
	}
	return fmt.Sprintf("[%s] (%s) %s", e.ID, e.Service, e.Text)
}
