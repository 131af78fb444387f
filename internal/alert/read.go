package alert

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/telemetry"
)

// Longer text is cut, and further labels are dropped.
const (
	maxAlertBytes = 256 << 10
	maxLabels     = 64
	maxName       = 200
	maxText       = 1000
	maxLink       = 3000
)

type wireAlert struct {
	Status       text            `json:"status"`
	Labels       map[string]text `json:"labels"`
	Annotations  map[string]text `json:"annotations"`
	StartsAt     text            `json:"startsAt"`
	EndsAt       text            `json:"endsAt"`
	GeneratorURL text            `json:"generatorURL"`
	Fingerprint  text            `json:"fingerprint"`
}

func (c Config) read(sender Sender, env envelope, element json.RawMessage) (Alert, error) {
	if len(element) > maxAlertBytes {
		return Alert{}, fmt.Errorf("is over %d KiB", maxAlertBytes>>10)
	}
	var w wireAlert
	// The only error left is a field of the wrong type, which stays empty while the others are read.
	_ = json.Unmarshal(element, &w)
	if len(w.Labels) == 0 {
		return Alert{}, errors.New(`is not an object with "labels"`)
	}

	a := Alert{
		Sender:      sender,
		Fingerprint: w.fingerprint(),
		Name:        cmp.Or(tidy(w.Labels["alertname"], maxName), "Unnamed alert"),
		Status:      Firing,
		Severity:    severity(w.Labels),
		Service:     c.service(w.Labels),
		Environment: environment(w.Labels),
		Summary:     tidy(cmp.Or(w.Annotations["summary"], w.Annotations["description"], w.Annotations["message"]), maxText),
		StartsAt:    moment(w.StartsAt),
		Link:        link(w.GeneratorURL),
		Labels:      make(map[string]string, len(w.Labels)),
	}
	// An alert whose status cannot be read fires: that loses nothing.
	if strings.EqualFold(strings.TrimSpace(string(cmp.Or(w.Status, env.Status))), string(Resolved)) {
		a.Status, a.EndsAt = Resolved, moment(w.EndsAt)
	}
	if env.GroupKey != "" {
		a.Group = digest(string(sender) + string(env.GroupKey))
	}
	names := slices.Sorted(maps.Keys(w.Labels))
	for _, name := range names[:min(len(names), maxLabels)] {
		a.Labels[tidy(text(name), maxName)] = secret.MaskField(name, tidy(w.Labels[name], maxText))
	}
	a.readNoData(w.Labels)
	return a, nil
}

// fingerprint falls back on the hash that Alertmanager itself would have sent.
func (w wireAlert) fingerprint() string {
	switch {
	case len(w.Fingerprint) > 64:
		return digest(string(w.Fingerprint))
	case w.Fingerprint != "":
		return string(w.Fingerprint)
	}
	labels := make(model.LabelSet, len(w.Labels))
	for name, value := range w.Labels {
		labels[model.LabelName(name)] = model.LabelValue(value)
	}
	return labels.Fingerprint().String()
}

func (a *Alert) readNoData(labels map[string]text) {
	switch {
	case labels["nodata"] == "true" || strings.HasPrefix(a.Name, "[No data] "):
		a.NoData, a.Name = true, strings.TrimPrefix(a.Name, "[No data] ")
	case a.Name == "DatasourceNoData" || a.Name == "DatasourceError": // Grafana keeps the rule's name in a label.
		a.NoData, a.Name = true, cmp.Or(tidy(labels["rulename"], maxName), a.Name)
	}
}

func (a Alert) isTest() bool {
	sigNozChannel := strings.HasPrefix(a.Name, "Test Alert (") && a.Labels["ruleId"] == ""
	sigNozRule := a.Labels["testalert"] == "true" || strings.HasSuffix(a.Name, "_TEST_ALERT")
	grafana := a.Name == "TestAlert" && a.Labels["instance"] == "Grafana"
	heartbeat := a.Name == "Watchdog" || a.Name == "DeadMansSwitch" || a.Name == "InfoInhibitor"
	return sigNozChannel || sigNozRule || grafana || heartbeat
}

// colours matches a terminal's colour codes, which reach an alert that quotes a log line.
var colours = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// tidy makes outside text one masked line of at most limit bytes. It masks before it cuts, because
// half a secret may no longer look like one.
func tidy(t text, limit int) string {
	if strings.Contains(string(t), "\x1b") {
		t = text(colours.ReplaceAllString(string(t), ""))
	}
	line := strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, secret.Mask(string(t))))
	if len(line) > limit {
		line = strings.ToValidUTF8(line[:limit-len("…")], "") + "…"
	}
	return line
}

// moment reads RFC 3339, also with a space for its T or no colon in its offset, as `date` writes it.
// It is zero for a time that is missing or has no zone.
func moment(t text) time.Time {
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		parsed, err := time.Parse(layout, strings.Replace(string(t), " ", "T", 1))
		if err == nil && parsed.Unix() > 0 && parsed.UTC().Year() <= 9999 {
			return parsed.UTC()
		}
	}
	return time.Time{}
}

// link keeps only absolute web addresses. Grafana sends relative ones, and a page must never link to a script.
func link(t text) string {
	u, err := url.Parse(string(t))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || len(t) > maxLink {
		return ""
	}
	u.User = nil
	return secret.Mask(u.String())
}

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:12])
}

// Identity is the same for every notification about one alert, in this firing and in later ones.
func (a Alert) Identity() string {
	return digest(fmt.Sprintf("%s %q %s", a.Sender, a.Fingerprint, Place(a.Environment)))
}

// Place is the same for two alerts only if their environment, cluster and namespace all are.
func Place(env telemetry.Environment) string {
	return fmt.Sprintf("%q %q %q", env.Name, env.Cluster, env.Namespace)
}
