package alert

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/telemetry"
)

func parse(alerts ...string) (Batch, error) {
	return Config{}.Parse(Alertmanager, strings.NewReader(`{"groupKey":"g","alerts":[`+strings.Join(alerts, ",")+`]}`))
}

func one(t *testing.T, alert string) Alert {
	t.Helper()
	batch, err := parse(alert)
	require.NoError(t, err)
	require.Len(t, batch.Alerts, 1)
	return batch.Alerts[0]
}

func TestReadsAnAlert(t *testing.T) {
	a := one(t, `{"status":"resolved","fingerprint":"abc","startsAt":"2026-03-01T04:00:00+01:00","endsAt":"2026-03-01T03:05:00.5Z",
		"labels":{"alertname":"Errors","job":"shop/cart","env":"prod","namespace":"shop","severity":"info","threshold.name":"critical"},
		"annotations":{"description":"two\nlines"},"generatorURL":"https://user:pw@prometheus.test/graph"}`)
	require.Equal(t, Resolved, a.Status)
	require.Equal(t, "cart", a.Service)
	require.Equal(t, Critical, a.Severity)
	require.Equal(t, telemetry.Environment{Name: "prod", Namespace: "shop"}, a.Environment)
	require.Equal(t, time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC), a.StartsAt)
	require.Equal(t, "two lines", a.Summary)
	require.Equal(t, "https://prometheus.test/graph", a.Link)
}

func TestOddOptionalFieldsLoseNothing(t *testing.T) {
	a := one(t, `{"status":7,"fingerprint":null,"startsAt":"yesterday","annotations":[],"generatorURL":"javascript:alert(1)",
		"labels":{"alertname":"Errors","service":"cart","code":500,"extra":{"a":1}}}`)
	require.Equal(t, Firing, a.Status)
	require.Equal(t, "cart", a.Service)
	require.Equal(t, "500", a.Labels["code"])
	require.Zero(t, a.StartsAt)
	require.Empty(t, a.Link)
}

func TestTimesAsScriptsWriteThem(t *testing.T) {
	for _, text := range []string{"2026-03-01 04:00:00+01:00", "2026-03-01T04:00:00.000+0100"} {
		require.Equal(t, time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC), one(t, `{"labels":{"a":"b"},"startsAt":"`+text+`"}`).StartsAt, text)
	}
}

func TestColourCodesAreDroppedAndHideNoSecret(t *testing.T) {
	a := one(t, `{"labels":{"service":"\u001b[1;32mcart\u001b[0m"},"annotations":{"summary":"\u001b[36mpassword\u001b[0m=hunter2"}}`)
	require.Equal(t, "cart", a.Service)
	require.Equal(t, "password=[masked]", a.Summary)
}

func TestAMissingFingerprintFollowsTheLabels(t *testing.T) {
	a := one(t, `{"labels":{"alertname":"A","service":"cart"}}`)
	require.Equal(t, a.Identity(), one(t, `{"status":"resolved","labels":{"service":"cart","alertname":"A"}}`).Identity())
	require.NotEqual(t, a.Identity(), one(t, `{"labels":{"alertname":"A","service":"pay"}}`).Identity())
}

func TestOneBadAlertSpoilsNoOther(t *testing.T) {
	batch, err := parse(`42`, `{"labels":{"alertname":"A"}}`, `{"labels":"none"}`, `null`)
	require.NoError(t, err)
	require.Len(t, batch.Alerts, 1)
	require.Equal(t, 3, batch.Bad)
	require.Contains(t, batch.Problems[1], "alert 3")
}

func TestTestNotificationsAndHeartbeatsAreSetAside(t *testing.T) {
	batch, err := parse(`{"labels":{"alertname":"TestAlert","instance":"Grafana"}}`, `{"labels":{"alertname":"Watchdog"}}`, `{"labels":{"alertname":"TestAlert"}}`)
	require.NoError(t, err)
	require.Equal(t, 2, batch.Tests)
	require.Len(t, batch.Alerts, 1)
}

func TestGrafanaNoData(t *testing.T) {
	a := one(t, `{"labels":{"alertname":"DatasourceNoData","rulename":"Errors"}}`)
	require.True(t, a.NoData)
	require.Equal(t, "Errors", a.Name)
}

func TestTheServiceIsTheWorkloadAndNotTheExporter(t *testing.T) {
	require.Equal(t, "cart", one(t, `{"labels":{"job":"kube-state-metrics","service":"kube-state-metrics","container":"cart"}}`).Service)
	require.Equal(t, "db1:9100", one(t, `{"labels":{"job":"node-exporter","service":"node-exporter","instance":"db1:9100"}}`).Service)
	batch, err := Config{ServiceLabels: []string{"component"}}.Parse(Grafana, strings.NewReader(`{"alerts":[{"labels":{"component":"db","service":"x"}}]}`))
	require.NoError(t, err)
	require.Equal(t, "db", batch.Alerts[0].Service)
}

func TestSecretsAreMasked(t *testing.T) {
	text, err := json.Marshal(one(t, `{"labels":{"alertname":"A","db_password":"hunter2hunter2"},
		"annotations":{"summary":"postgres://u:hunter2hunter2@db failed"},"generatorURL":"https://x.test/?api_key=hunter2hunter2"}`))
	require.NoError(t, err)
	require.NotContains(t, string(text), "hunter2")
}

func TestRefusalsNameTheCause(t *testing.T) {
	for body, cause := range map[string]string{
		"":                                  "empty",
		`{"alerts":[`:                       "not valid JSON",
		`[]`:                                "a JSON array",
		`{"text":"hello"}`:                  `no "alerts" list`,
		`{"alerts":{}}`:                     "not a list",
		`{"alerts":[{}]}`:                   "no alert could be read",
		strings.Repeat("[", 1<<20):          "exceeded max depth",
		strings.Repeat(" ", MaxBodyBytes+1): "16 MiB",
		`{"alerts":[` + strings.Repeat("{},", MaxAlerts) + `{}]}`: "20000 alerts",
	} {
		_, err := Config{}.Parse(SigNoz, strings.NewReader(body))
		require.ErrorContains(t, err, cause)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"status":"resolved","groupKey":"g","alerts":[{"labels":{"alertname":"[No data] A","job":"a/b"},"startsAt":"2026-03-01T03:00:00Z","generatorURL":"http://a/b"}]}`)
	f.Add("\ufeff" + `{"alerts":[1,{"labels":{"a":true},"annotations":{"summary":"\u0000"},"fingerprint":12}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		batch, _ := Config{}.Parse(Grafana, strings.NewReader(body))
		for _, a := range batch.Alerts {
			require.NotEmpty(t, a.Name)
			require.NotEmpty(t, a.Fingerprint)
			require.LessOrEqual(t, len(a.Service), maxName)
			require.True(t, utf8.ValidString(a.Name+a.Service+a.Summary))
			require.NotContains(t, a.Name+a.Service+a.Summary, "\n")
			_, err := json.Marshal(a)
			require.NoError(t, err)
		}
	})
}
