package secret

import (
	"slices"
	"strings"
)

// sensitivity is what a name says of its value.
type sensitivity int

const (
	ordinary sensitivity = iota
	// loose names are also everyday words, as in "invalid token: signature mismatch".
	loose
	strict
	// header values hold spaces and semicolons, and run to the end of the line.
	header
)

// secretNames are matched against the end of a name, whatever its case and joiners. A whole one must
// not be the tail of a longer word: "db_pass", but not "bypass".
var secretNames = []struct {
	ending string
	whole  bool
	is     sensitivity
}{
	{"password", false, strict}, {"passwd", false, strict}, {"passphrase", false, strict}, {"passcode", false, strict},
	{"password1", false, strict}, {"password2", false, strict}, {"passwordconfirmation", false, strict},
	{"pwd", false, strict}, {"pass", true, loose}, {"secret", false, loose}, {"token", false, loose},
	{"credential", false, loose}, {"credentials", false, loose}, {"signature", false, loose}, {"sig", true, loose},
	{"apikey", false, strict}, {"accesskey", false, strict}, {"secretkey", false, strict}, {"privatekey", false, strict},
	{"accountkey", false, strict}, {"signingkey", false, strict}, {"encryptionkey", false, strict}, {"masterkey", false, strict},
	{"licensekey", false, strict}, {"ingestionkey", false, strict}, {"authkey", false, strict},
	{"appkey", true, strict}, {"subscriptionkey", false, strict}, {"keydata", true, strict}, {"secretkeybase", false, strict},
	{"sessionid", false, strict}, {"sessid", false, strict}, {"cvv", true, strict}, {"cvc", true, strict},
	{"cardnumber", false, strict}, {"authorization", false, header}, {"cookie", false, header}, {"cookies", false, header},
}

func classify(name string) sensitivity {
	if len(name) < 3 {
		return ordinary
	}
	last := name[len(name)-1] | 0x20
	for i := range secretNames {
		n := &secretNames[i]
		if n.ending[len(n.ending)-1] != last {
			continue
		}
		if at := endsWith(name, n.ending); at == 0 || at > 0 && (!n.whole || startsWord(name, at)) {
			return n.is
		}
	}
	return ordinary
}

// endsWith returns where ending starts in name, ignoring case and joiners, or -1.
func endsWith(name, ending string) int {
	i := len(name)
	for j := len(ending); j > 0; {
		if i--; i < 0 {
			return -1
		}
		if name[i]|0x20 == ending[j-1] {
			j--
		} else if !isJoiner(name[i]) {
			return -1
		}
	}
	return i
}

func startsWord(name string, i int) bool {
	return !isLetter(name[i-1]) || isLower(name[i-1]) && !isLower(name[i])
}

// nameBefore returns the name that ends at i, or just before the quotes and blanks that end there.
func nameBefore(text string, i int) (name string, quoted bool) {
	const longest = 64
	before := strings.TrimSuffix(text[max(0, i-longest):i], "%22")
	if text[i] == '=' { // A form's field, as in user[password]=x.
		before = strings.TrimSuffix(strings.TrimSuffix(before, "]"), "%5D")
	}
	end := len(before)
	for ; end > 0 && (isBlank(before[end-1]) || isQuote(before[end-1]) || before[end-1] == '\\'); end-- {
		quoted = quoted || isQuote(before[end-1])
	}
	start := end
	for start > 0 && isName(before[start-1]) {
		start--
	}
	if start > 0 && before[start-1] == '/' && text[i] == '>' {
		return "", false // The name of a closing tag.
	}
	return before[start:end], quoted
}

// pairedName returns the X of a text that ends like {"name":"X","value", as Kubernetes writes a variable.
func pairedName(text string) string {
	var words [3]string
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r >= 0x80 || !isName(byte(r)) }) {
		words = [3]string{words[1], words[2], word}
	}
	if strings.EqualFold(words[0], "name") {
		return words[1]
	}
	return ""
}

// assignedValue finds the value after the separator at i, in any of name=value, name: value,
// "name":"value", name => value and <name>value.
func assignedValue(text string, i, width int) span {
	name, quotedName := nameBefore(text, i)
	if strings.EqualFold(name, "value") {
		name = pairedName(text[max(0, i-128):i])
	}
	kind := classify(name)
	if kind == ordinary {
		return span{}
	}
	from := i + width
	from += run(clip(text[from:], 1), func(c byte) bool { return c == '>' || c == '=' })
	gap := run(text[from:], isBlank)
	if gap > 0 && text[i] == '=' && from == i+1 && !isBlank(text[i-1]) {
		return span{} // "password= user=x" has an empty value.
	}
	from += gap
	if rest := text[from:]; strings.HasPrefix(rest, "[") && !strings.HasPrefix(rest, hidden) {
		from++
	}
	if s, ok := quotedValue(text, from); ok {
		return s
	}
	rest := text[from:]
	value := bareValue(rest)
	switch {
	case value == "" || value[0] == '{' || isPlaceholder(value):
		return span{}
	case kind != strict && text[i] == ':' && !quotedName && isProse(rest, value):
		return span{}
	case kind == header && !quotedName:
		value = headerValue(rest)
	}
	return span{from, from + len(value)}
}

// spokenValue finds a value that only a space parts from its name: "--password x", "PASSWORD 'x'",
// "IDENTIFIED BY 'x'" and "the password is x1".
func spokenValue(text string, i int) span {
	if i == 0 || i+1 == len(text) || !isLetter(text[i-1]) {
		return span{}
	}
	name, _ := nameBefore(text, i)
	if strings.EqualFold(name, "is") || strings.EqualFold(name, "was") {
		name, _ = nameBefore(text, i-len(name))
	}
	kind := classify(name)
	if strings.EqualFold(name, "by") && endsWith(text[max(0, i-13):max(0, i-3)], "identified") == 0 {
		kind = strict
	}
	if kind == ordinary {
		return span{}
	}
	flag := strings.HasPrefix(name, "-")
	if s, ok := quotedValue(text, i+1); ok {
		if kind == strict || flag {
			return s
		}
		return span{} // As in: secret "db-credentials" not found.
	}
	value := bareValue(clip(text[i+1:], 4096))
	if value == "" || value[0] == '-' || !flag && !looksRandom(value, kind) {
		return span{}
	}
	return span{i + 1, i + 1 + len(value)}
}

func looksRandom(value string, kind sensitivity) bool {
	shortest := 20
	if kind == strict {
		shortest = 6
	}
	return len(value) >= shortest && strings.ContainsAny(value, "0123456789") &&
		strings.ContainsFunc(value, func(r rune) bool { return r < 0x80 && isLetter(byte(r)) }) &&
		!strings.Contains(strings.TrimRight(value, "="), "=")
}

// quotedValue returns the inside of the quotes that open at i, which may be escaped as in JSON
// within JSON. An unclosed quote runs to the end of the line.
func quotedValue(text string, i int) (span, bool) {
	escapes := run(text[i:], func(c byte) bool { return c == '\\' })
	open := i + escapes
	if open == len(text) || !isQuote(text[open]) {
		return span{}, false
	}
	slashes := 0
	for j := open + 1; j < len(text); j++ {
		switch c := text[j]; {
		case c == '\n':
			return span{open + 1, j}, true
		case c == text[open] && slashes%(2*escapes+2) == escapes:
			return span{open + 1, j - escapes}, true
		case c == '\\':
			slashes++
		default:
			slashes = 0
		}
	}
	return span{open + 1, len(text)}, true
}

// bareValue runs to the next space. A comma, semicolon or ampersand ends it only before another
// field, since passwords hold those too.
func bareValue(s string) string {
	end := 0
	for ; end < len(s); end++ {
		c := s[end]
		if c <= ' ' || c == '"' || strings.HasPrefix(s[end:], `\"`) || strings.HasPrefix(s[end:], "</") {
			break
		}
		if c == ',' || c == ';' || c == '&' {
			next := s[end+1:]
			if n := run(next, isName); n > 0 && n < len(next) && (next[n] == '=' || next[n] == ':') {
				break
			}
		}
	}
	return trimClosers(s[:end])
}

func headerValue(s string) string {
	end := run(s, func(c byte) bool { return c != '\n' && c != '\r' && c != '"' && c != '\'' })
	// A scheme is followed by one credential; cookies follow one another after semicolons.
	words := 0
	for i := range end {
		if s[i] == ' ' && i > 0 && s[i-1] != ';' && s[i-1] != ',' {
			if words++; words == 2 || run(s, isName) != i {
				end = i
				break
			}
		}
	}
	return trimClosers(s[:end])
}

// trimClosers leaves the punctuation that follows a value to the text around it.
func trimClosers(value string) string {
	for value != "" && !strings.HasSuffix(value, hidden) && strings.IndexByte(`,;')]}\ `, value[len(value)-1]) >= 0 {
		value = value[:len(value)-1]
	}
	return value
}

// isProse reports whether what follows a colon reads as a sentence or a port, not as a credential.
func isProse(rest, value string) bool {
	if port, _, _ := strings.Cut(strings.TrimSuffix(value, ":"), "/"); len(port) > 1 && len(port) <= 5 && run(port, isDigit) == len(port) {
		return true
	}
	next, spaced := strings.CutPrefix(rest[len(value):], " ")
	return spaced && isWord(value) && isWord(bareValue(clip(next, 64)))
}

func isWord(s string) bool {
	s = strings.TrimRight(s, ":.")
	return s != "" && len(s) <= 14 && isLetter(s[0]) && run(s[1:], isLower) == len(s)-1
}

var placeholders = []string{"null", "nil", "<nil>", "none", "true", "false", "undefined", "expired", "invalid", "missing", "empty", "required", "<*>"}

// isPlaceholder reports whether a value says something about a secret and is not one.
func isPlaceholder(value string) bool {
	return slices.ContainsFunc(placeholders, func(p string) bool { return strings.EqualFold(p, value) })
}

func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }
