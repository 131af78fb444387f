package secret

import "strings"

// commandPassword finds the password after the flag at i, in "curl -u user:x" and "mysql -px". Other
// programs give those letters other meanings, so the program must have been named shortly before.
func commandPassword(text string, i int) span {
	before, rest := text[max(0, i-1024):i], text[i:]
	if strings.HasPrefix(rest, "-p") && (strings.Contains(before, "mysql") || strings.Contains(before, "mariadb")) {
		if s := argument(text, i+2); text[i-1] == ' ' || !isQuote(text[s.from-1]) { // "-p" alone asks for it.
			return s
		}
	}
	n := curlUserFlag(rest)
	if n == 0 || !strings.Contains(before, "curl") {
		return span{}
	}
	from := i + n + run(clip(rest[n:], 8), isArgumentGap)
	if isQuote(text[from-1]) {
		from--
	}
	s := argument(text, from)
	user, password, _ := strings.Cut(text[s.from:s.to], ":")
	if password == "" && len(user) >= 20 { // Some APIs take a key as the user.
		return span{s.from, s.from + len(user)}
	}
	return span{s.to - len(password), s.to}
}

// curlUserFlag returns the length of the flag for user:password that s starts with, or 0.
func curlUserFlag(s string) int {
	for _, flag := range [...]string{"--user", "--proxy-user"} {
		if after, ok := strings.CutPrefix(s, flag); ok && after != "" && !isName(after[0]) {
			return len(flag)
		}
	}
	// Flags that take no value may share the dash, as in -sSu.
	n := 1 + run(clip(s[1:], 8), func(c byte) bool { return strings.IndexByte("fiIkLsSv", c) >= 0 })
	if n < len(s) && s[n]|0x20 == 'u' {
		return n + 1
	}
	return 0
}

// argument returns the argument at i, without its quotes.
func argument(text string, i int) span {
	if s, ok := quotedValue(text, i); ok {
		return s
	}
	return span{i, i + len(bareValue(clip(text[i:], 1024)))}
}

// isArgumentGap reports whether c may stand between arguments, on a command line or in a JSON list.
func isArgumentGap(c byte) bool { return isBlank(c) || isQuote(c) || c == ',' || c == '=' || c == '\\' }
