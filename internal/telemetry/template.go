package telemetry

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"
)

// Wildcard stands in a template for what varies from line to line.
const Wildcard = "<*>"

const (
	maxTemplate = 240
	maxExample  = 1000
	// levelWithin is how far into a line its level is looked for.
	levelWithin = 400
)

// Template returns what a log line shares with the others that the same statement wrote: numbers,
// times, addresses and ids become Wildcard, and a long line is cut. HTTP status codes are kept.
func Template(line string) string {
	return strings.ToValidUTF8(string(appendTemplate(nil, uncoloured(line))), "")
}

var colourCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;]*m`) })

// uncoloured removes the codes with which loggers colour a level for a terminal.
func uncoloured(line string) string {
	if strings.IndexByte(line, 0x1b) < 0 {
		return line
	}
	return colourCode().ReplaceAllString(line, "")
}

func appendTemplate(dst []byte, line string) []byte {
	limit := len(dst) + maxTemplate
	var previous string
	for i := 0; i < len(line) && len(dst) < limit && line[i] != '\n'; {
		if !isWordByte(line[i]) {
			dst = append(dst, line[i])
			i++
			continue
		}
		end := wordEnd(line, i)
		word := line[i:end]
		if varies(word) && !isStatusCode(previous, word) {
			dst = append(dst, Wildcard...)
			end = valueEnd(line, end)
		} else {
			dst = append(dst, word...)
		}
		previous, i = word, end
	}
	return dst[:min(len(dst), limit)]
}

func isDigit(c byte) bool    { return c-'0' < 10 }
func isWordByte(c byte) bool { return isDigit(c) || (c|0x20)-'a' < 26 }

func wordEnd(s string, i int) int {
	for i < len(s) && isWordByte(s[i]) {
		i++
	}
	return i
}

// valueEnd extends a value over the parts joined to it, so that a time, an address or a UUID is one wildcard.
func valueEnd(s string, i int) int {
	for i+1 < len(s) && strings.IndexByte(".:-,/+", s[i]) >= 0 {
		end := wordEnd(s, i+1)
		if part := s[i+1 : end]; !varies(part) && (len(part) < 4 || !isHex(part)) {
			break
		}
		i = end
	}
	return i
}

func isHex(word string) bool {
	for i := range len(word) {
		if c := word[i]; !isDigit(c) && (c|0x20)-'a' >= 6 {
			return false
		}
	}
	return true
}

// varies tells a value from a name that holds a digit, such as "http2" or "x509".
func varies(word string) bool {
	digits, runs := 0, 0
	for i := range len(word) {
		if isDigit(word[i]) {
			digits++
			if i == 0 || !isDigit(word[i-1]) {
				runs++
			}
		}
	}
	return digits > 0 && (isDigit(word[0]) || digits > 3 || runs > 1 || isHex(word))
}

func isStatusCode(previous, word string) bool {
	if len(word) != 3 || word[0] < '1' || word[0] > '5' || !isDigit(word[1]) || !isDigit(word[2]) {
		return false
	}
	return strings.EqualFold(previous, "status") || strings.EqualFold(previous, "code") || strings.EqualFold(previous, "http")
}

// IsErrorLine reports whether a line was logged as an error or worse. The level it states decides;
// with none, words of failure do.
func IsErrorLine(line string) bool {
	line = uncoloured(line[:min(len(line), levelWithin)])
	var previous string
	failure := false
	for i := 0; i < len(line); i++ {
		if !isWordByte(line[i]) {
			continue
		}
		end := wordEnd(line, i)
		word := line[i:end]
		if strings.EqualFold(previous, "level") || strings.EqualFold(previous, "severity") {
			word = strings.ToUpper(word)
		}
		switch word {
		case "ERROR", "ERR", "FATAL", "PANIC", "CRITICAL", "CRIT", "SEVERE", "EMERG":
			return true
		case "INFO", "DEBUG", "TRACE", "WARN", "WARNING", "NOTICE":
			return false
		case "error", "Error", "fatal", "Fatal", "panic", "exception", "failed", "Failed", "Traceback", "refused", "OOMKilled":
			failure = true
		default:
			failure = failure || strings.HasSuffix(word, "Exception") || strings.HasSuffix(word, "Error")
		}
		previous, i = word, end
	}
	return failure
}

// clip cuts text to at most n bytes. A word that the cut would split is dropped whole, because
// half a credential can no longer be recognised and masked.
func clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	if space := strings.LastIndexByte(text[:n], ' '); space > 0 {
		n = space
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n] + "…"
}
