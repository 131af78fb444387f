package memory

import (
	"cmp"
	"hash/fnv"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
)

// An alert storm or a wide outage must not make an episode large, or slow to compare.
const (
	maxSigns    = 40
	maxSignText = 120
)

// Symptoms is what was seen of an incident. It holds no diagnosis, numbers, times or environment,
// so the same fault looks the same wherever and whenever it happens.
type Symptoms struct {
	Alerts []Sign `json:"alerts,omitempty"`
	// Evidence is what supports a serious hypothesis. Background is all else that changed, which is often chance.
	Evidence   []Sign `json:"evidence,omitempty"`
	Background []Sign `json:"background,omitempty"`
}

// Sign is an alert's name or a symptom, on a service.
type Sign struct {
	Service string `json:"service,omitempty"`
	Name    string `json:"name"`
}

// seriousFrom is low enough that the loser of a tie is still serious after memory has settled it.
const seriousFrom = 0.05

func symptomsOf(b *brief.Brief, alerts []alert.Alert) Symptoms {
	var s Symptoms
	for _, a := range alerts {
		s.Alerts = withSign(s.Alerts, a.Service, a.Name)
	}
	if b == nil {
		return s
	}
	for _, e := range b.Evidence {
		if slices.ContainsFunc(b.Hypotheses, func(h brief.Hypothesis) bool {
			return h.Confidence >= seriousFrom && slices.Contains(h.Supporting, e.ID)
		}) {
			s.Evidence = withSign(s.Evidence, e.Service, e.Symptom)
		} else {
			s.Background = withSign(s.Background, e.Service, e.Symptom)
		}
	}
	return s
}

func withSign(signs []Sign, service, name string) []Sign {
	sign := Sign{Service: clip(service, maxSignText), Name: clip(name, maxSignText)}
	if name == "" || len(signs) == maxSigns || slices.Contains(signs, sign) {
		return signs
	}
	return append(signs, sign)
}

func clip(text string, size int) string { return strings.ToValidUTF8(text[:min(len(text), size)], "") }

func (s Symptoms) empty() bool { return len(s.Alerts)+len(s.Evidence)+len(s.Background) == 0 }

// maxText fits the 512 tokens of small embedding models. A text that a server refused would hold up its batch for good.
const maxText = 1200

// text is what a remote embedder reads. It is sorted, so that the order of arrival does not matter.
func (s Symptoms) text() string {
	var lines []string
	room := maxText
	for _, sign := range slices.Concat(s.Evidence, s.Alerts, s.Background) {
		line := cmp.Or(sign.Service, "unknown service") + ": " + sign.Name
		if room -= len(line) + 1; room < 0 {
			break
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// localEmbedder names the scheme of features and vector. Change it with either, and every episode is embedded again.
const localEmbedder = "local/1"

// Each view of the symptoms has a fixed share of the similarity, so fifteen alerts do not drown one telling metric.
const (
	evidenceShare   = 0.55 // which symptom on which service
	backgroundShare = 0.05
	alertShare      = 0.10 // which alert on which service
	wordShare       = 0.30 // the words alone, which match the same fault on another service, and a search
)

// features is the local embedding.
func (s Symptoms) features() features {
	all, words := features{}, features{}
	all.add(pairs("evidence", s.Evidence), evidenceShare)
	all.add(pairs("evidence", s.Background), backgroundShare)
	all.add(pairs("alert", s.Alerts), alertShare)
	for _, sign := range slices.Concat(s.Evidence, s.Alerts) {
		words.addWords(sign.Service + " " + sign.Name)
	}
	all.add(words, wordShare)
	return all.scaled(1)
}

func pairs(kind string, signs []Sign) features {
	f := make(features, len(signs))
	for _, sign := range signs {
		f[axis(kind, sign.Service, sign.Name)] = 1
	}
	return f
}

func textFeatures(text string) features {
	f := features{}
	f.addWords(text)
	return f.scaled(1)
}

func (f features) add(view features, share float64) {
	for axis, value := range view.scaled(math.Sqrt(share)) {
		f[axis] += value
	}
}

// addWords splits at anything but letters and digits, and between the words of HighErrorRate.
func (f features) addWords(text string) {
	var spaced strings.Builder
	previous := ' '
	for _, r := range text {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	for word := range strings.FieldsFuncSeq(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if !slices.Contains(fillers, word) {
			f[axis(strings.TrimSuffix(word, "s"))] = 1
		}
	}
}

var fillers = []string{"a", "an", "and", "at", "for", "from", "high", "in", "is", "it", "of", "on", "the", "to", "up", "was", "with"}

func axis(parts ...string) uint64 {
	hash := fnv.New64a()
	for _, part := range parts {
		hash.Write([]byte(part))
		hash.Write([]byte{0})
	}
	return hash.Sum64()
}
