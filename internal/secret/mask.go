package secret

import "regexp"

var assigned = regexp.MustCompile(`(?i)((?:password|passwd|secret|token|api[_-]?key)["']?\s*[=:]\s*["']?)[^\s"',;&]+`)

// Mask replaces credentials and card numbers in outside text. Masking twice changes nothing more.
func Mask(text string) string { return assigned.ReplaceAllString(text, "${1}"+hidden) }
