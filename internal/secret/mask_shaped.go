package secret

import "strings"

// tokenLength returns the length of the vendor's key or the JWT that s starts with, or 0.
func tokenLength(s string) int {
	if len(s) < 16 {
		return 0
	}
	for _, v := range vendorsByInitial[s[0]] {
		if !strings.HasPrefix(s, v.prefix) {
			continue
		}
		body := s[len(v.prefix):]
		if head := clip(body, 64); isRandom(head[:run(head, v.in)], v.shortest) {
			return len(v.prefix) + len(strings.TrimRight(body[:run(body, v.in)], "."))
		}
	}
	return 0
}

// isRandom tells the body of a key from a name like "sk-learn-model-server-7d9f8c6b5-x2x4z", which
// has neither a capital letter nor a long unbroken run.
func isRandom(body string, shortest int) bool {
	if len(body) < shortest {
		return false
	}
	for part := range strings.FieldsFuncSeq(body, func(r rune) bool { return isJoiner(byte(r)) }) {
		if len(part) >= 16 || strings.ToLower(part) != part {
			return true
		}
	}
	return false
}

// vendor is the shape of a vendor's keys: a prefix, then at least so many bytes of a class.
type vendor struct {
	prefix   string
	shortest int
	in       func(byte) bool
}

func isKey(c byte) bool     { return isAlnum(c) || c == '_' || c == '-' }
func isCapital(c byte) bool { return isAlnum(c) && !isLower(c) }
func isBase64(c byte) bool  { return isName(c) || c == '+' || c == '/' || c == '=' || c == '~' }

// vendors is in the order of its prefixes.
var vendors = []vendor{
	{"AGE-SECRET-KEY-", 20, isKey},
	{"AIza", 30, isKey},     // Google
	{"AKIA", 16, isCapital}, // AWS
	{"ASIA", 16, isCapital},
	{"ATATT", 20, isBase64}, // Atlassian
	{"GOCSPX-", 20, isKey},  // Google OAuth
	{"NRAK-", 20, isKey},    // New Relic
	{"SG.", 30, isName},     // SendGrid
	{"dapi", 32, isHex},     // Databricks
	{"dckr_pat_", 20, isKey},
	{"discord.com/api/webhooks/", 20, isBase64},
	{"dop_v1_", 20, isKey}, // DigitalOcean
	{"eyJ", 16, isName},    // JWTs, and other JSON in base64
	{"gho_", 20, isKey},    // GitHub
	{"ghp_", 20, isKey},
	{"ghr_", 20, isKey},
	{"ghs_", 20, isKey},
	{"ghu_", 20, isKey},
	{"github_pat_", 20, isKey},
	{"glc_", 20, isBase64}, // Grafana Cloud
	{"glpat-", 20, isName}, // GitLab
	{"glrt-", 20, isName},
	{"glsa_", 20, isKey}, // Grafana
	{"gsk_", 20, isKey},  // Groq
	{"hf_", 30, isAlnum}, // Hugging Face
	{"hooks.slack.com/", 20, isBase64},
	{"hvb.", 20, isKey}, // Vault
	{"hvs.", 20, isKey},
	{"npm_", 30, isAlnum},
	{"pypi-", 30, isKey},
	{"rk_live_", 10, isKey}, // Stripe
	{"rk_test_", 10, isKey},
	{"shpat_", 20, isKey}, // Shopify
	{"sk-", 16, isKey},    // OpenAI and Anthropic
	{"sk_live_", 10, isKey},
	{"sk_test_", 10, isKey},
	{"sntrys_", 20, isBase64}, // Sentry
	{"whsec_", 20, isBase64},
	{"xapp-", 12, isKey}, // Slack
	{"xoxa-", 12, isKey},
	{"xoxb-", 12, isKey},
	{"xoxe-", 12, isKey},
	{"xoxp-", 12, isKey},
	{"xoxr-", 12, isKey},
	{"xoxs-", 12, isKey},
	{"ya29.", 20, isName}, // Google OAuth
}

var vendorsByInitial = func() (index [128][]vendor) {
	for _, v := range vendors {
		index[v.prefix[0]] = append(index[v.prefix[0]], v)
	}
	return index
}()

// afterScheme finds the credential in "Bearer x" or "Basic x" at i.
func afterScheme(text string, i int) span {
	if text[i]|0x20 != 'b' {
		return span{}
	}
	for _, scheme := range [...]string{"bearer ", "bearer%20", "basic "} {
		if !hasPrefixFold(text[i:], scheme) {
			continue
		}
		from := i + len(scheme)
		value := strings.TrimRight(text[from:from+run(text[from:], isBase64)], ".")
		// "Bearer token missing" and "basic health-check" are prose.
		if len(value) >= 8 && (len(value) >= 24 || strings.ContainsAny(value, "0123456789=") || strings.ToLower(value[1:]) != value[1:]) {
			return span{from, from + len(value)}
		}
	}
	return span{}
}

// urlPassword finds the password, or the lone token, in the authority that starts at i.
func urlPassword(text string, i int) span {
	rest := clip(text[i:], 512)
	rest = rest[:run(rest, func(c byte) bool { return c > ' ' && c != '"' })]
	end := run(rest, func(c byte) bool { return c != '/' && c != '?' && c != '#' })
	user, after, hasColon := strings.Cut(rest[:end], ":")
	at := strings.LastIndexByte(rest[:end], '@')
	if at < 0 && hasColon && !strings.HasPrefix(user, "[") && run(after, isDigit) < len(after) {
		at = strings.IndexByte(rest, '@') // What follows the colon is no port, so the password holds a slash.
	}
	switch {
	case at > len(user):
		return span{i + len(user) + 1, i + at}
	case at >= 20:
		return span{i, i + at}
	}
	return span{}
}

// dsnPassword finds the password in user:password@tcp(host), given the offset of the @.
func dsnPassword(text string, at int) span {
	start := max(0, at-256)
	start += strings.LastIndexAny(text[start:at], " \t\n\"") + 1
	if colon := strings.IndexByte(text[start:at], ':'); colon >= 0 && !strings.HasPrefix(text[start+colon:], "://") {
		return span{start + colon + 1, at}
	}
	return span{}
}

const (
	pemBegin = "-----BEGIN "
	pemEnd   = "-----END "
	pemRule  = "-----"
)

// privateKey finds the PEM block at i. One that was cut short runs to the end of the text.
func privateKey(text string, i int) span {
	if label, _, _ := strings.Cut(clip(text[i+len(pemBegin):], 48), pemRule); !strings.Contains(label, "PRIVATE KEY") {
		return span{}
	}
	_, footer, _ := strings.Cut(text[i:], pemEnd)
	_, after, _ := strings.Cut(footer, pemRule)
	return span{i, len(text) - len(after)}
}

// cardLayouts are the ways that card numbers are written.
var cardLayouts = [][]int{{4, 4, 4, 4, 3}, {4, 4, 4, 4}, {4, 6, 5}, {4, 6, 4}, {4, 4, 4, 3}, {16}, {15}, {14}}

// cardAt finds a number with a card's layout, issuer and check digit. Unix times start with 1, which
// no issuer uses, and the digits of a fraction or inside an id are not a number of their own.
func cardAt(text string, i int) span {
	if len(text)-i < 14 || text[i] < '2' || text[i] > '6' || i > 1 && text[i-1] == '.' && isDigit(text[i-2]) {
		return span{}
	}
	for _, layout := range cardLayouts {
		if n := laidOut(text[i:], layout); n > 0 && isCard(text[i:i+n]) {
			return span{i, i + n}
		}
	}
	return span{}
}

// laidOut returns the length of the groups of digits that s starts with, or 0 if they differ from layout.
func laidOut(s string, layout []int) int {
	n := 0
	for g, width := range layout {
		if g > 0 {
			if n == len(s) || s[n] != s[layout[0]] || s[n] != ' ' && s[n] != '-' && s[n] != '.' {
				return 0
			}
			n++
		}
		if group := clip(s[n:], width+1); run(group, isDigit) != width || run(group, isAlnum) != width {
			return 0
		}
		n += width
	}
	return n
}

func isCard(number string) bool {
	sum, digits := 0, 0
	for i := len(number) - 1; i >= 0; i-- {
		if !isDigit(number[i]) {
			continue
		}
		d := int(number[i]-'0') << (digits % 2)
		sum += d/10 + d%10
		digits++
	}
	switch issuer := number[:4]; {
	case sum%10 != 0:
		return false
	case digits < 16: // American Express and Diners Club.
		return issuer[0] == '3'
	default: // Mir and Mastercard start at 2200, so a compact date such as 2027010312000000 is no card.
		return issuer >= "2200"
	}
}
