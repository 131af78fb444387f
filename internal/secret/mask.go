package secret

import "strings"

// maxPasses bounds the work on text that is built so that each mask uncovers another secret.
const maxPasses = 8

// Mask replaces credentials and card numbers in outside text. Masking twice changes nothing more.
// It runs on every label of every alert, so it is a scanner that reads clean text once and returns
// it without allocating.
func Mask(text string) string {
	for range maxPasses {
		masked := maskOnce(text)
		if masked == text {
			return text
		}
		text = masked
	}
	return hidden
}

// MaskField masks the value of a label or an attribute: all of it if its name says that it is secret.
func MaskField(name, value string) string {
	if value != "" && classify(name) != ordinary && !isPlaceholder(value) {
		return hidden
	}
	return Mask(value)
}

// span is the bytes of a text from one offset up to another. The zero span means that nothing was found.
type span struct{ from, to int }

func maskOnce(text string) string {
	var out strings.Builder
	copied := 0
	for i := 0; i < len(text); {
		s := secretAt(text, i)
		if s.to <= s.from || s.from < copied {
			i = advance(text, i)
			continue
		}
		out.WriteString(text[copied:s.from])
		out.WriteString(hidden)
		copied, i = s.to, s.to
	}
	if copied == 0 {
		return text
	}
	out.WriteString(text[copied:])
	return out.String()
}

// advance steps over a word, an escape or a mark, so that secretAt sees only the start of each.
func advance(text string, i int) int {
	switch rest := text[i:]; {
	case isAlnum(rest[0]):
		return i + run(rest, isAlnum)
	case rest[0] == '%' && len(rest) > 2 && isHex(rest[1]) && isHex(rest[2]) && rest[1] < '4':
		return i + 3
	case rest[0] == '\\' && len(rest) > 1 && strings.IndexByte("nrt", rest[1]) >= 0:
		return i + 2
	}
	return i + 1
}

// secretAt finds the secret that the word or mark at i begins or announces.
func secretAt(text string, i int) span {
	switch c, rest := text[i], text[i:]; {
	case isDigit(c):
		return cardAt(text, i)
	case isAlnum(c):
		if n := tokenLength(rest); n > 0 {
			return span{i, i + n}
		}
		return afterScheme(text, i)
	case strings.HasPrefix(rest, "://"):
		return urlPassword(text, i+3)
	case c == '=' || c == ':' || c == '>':
		return assignedValue(text, i, 1)
	case c == '%' && (hasPrefixFold(rest, "%3d") || hasPrefixFold(rest, "%3a")):
		return assignedValue(text, i, 3)
	case c == ' ':
		return spokenValue(text, i)
	case c == '@' && (strings.HasPrefix(rest, "@tcp(") || strings.HasPrefix(rest, "@unix(")):
		return dsnPassword(text, i)
	case c == '-' && strings.HasPrefix(rest, pemBegin):
		return privateKey(text, i)
	case c == '-' && i > 0 && isArgumentGap(text[i-1]):
		return commandPassword(text, i)
	}
	return span{}
}

// run counts the leading bytes of s that are in a class.
func run(s string, in func(byte) bool) int {
	for i := range len(s) {
		if !in(s[i]) {
			return i
		}
	}
	return len(s)
}

// clip keeps a look ahead short, so that the time to mask a text grows only with its length.
func clip(s string, n int) string { return s[:min(len(s), n)] }

func hasPrefixFold(s, prefix string) bool { return strings.EqualFold(clip(s, len(prefix)), prefix) }

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isLetter(c byte) bool { return isLower(c | 0x20) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isHex(c byte) bool    { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
func isJoiner(c byte) bool { return c == '_' || c == '-' || c == '.' }
func isName(c byte) bool   { return isAlnum(c) || isJoiner(c) }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' }
