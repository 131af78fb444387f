package config

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/secret"
)

func load(t *testing.T, text string) (Config, error) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "agent99.yaml"), []byte(text), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "key"), []byte("from-a-file\n"), 0o600))
	return Load(filepath.Join(dir, "agent99.yaml"))
}

func TestAFileChangesOnlyWhatItNames(t *testing.T) {
	c, err := load(t, "\ufeff---\r\nlog: {level: debug}\r\nverify:\r\n  window: 10s\r\napproval:\r\nmemory:\r\nprometheus:\r\n  url: http://localhost:9090\r\n  password_file: key\r\n  username: me\r\n")
	require.NoError(t, err)
	want := Default()
	want.File = c.File
	want.DataDir, want.Log.Level, want.Lifecycle.Verify.Window = c.DataDir, slog.LevelDebug, 10*time.Second
	want.Prometheus.URL, want.Prometheus.Username, want.Prometheus.Password = "http://localhost:9090", "me", "from-a-file"
	require.Equal(t, want, c)
	require.NotContains(t, fmt.Sprintf("%v %+v %#v", c, c, c), "from-a-file")
}

func TestTextThatLooksLikeANumberIsKeptAsTyped(t *testing.T) {
	c, err := load(t, "api_token: 0123456701234567\nprometheus: {headers: {A: 0042, B: &v 1.10, C: *v, D: 12e3, E: True}}")
	require.NoError(t, err)
	require.EqualValues(t, "0123456701234567", c.APIToken)
	require.Equal(t, map[string]secret.Value{"A": "0042", "B": "1.10", "C": "1.10", "D": "12e3", "E": "True"}, c.Prometheus.Headers)
}

func TestPathsStartFromTheFileOrTheHomeFolder(t *testing.T) {
	t.Setenv("HOME", "/home/ann")
	c, err := load(t, "data_dir: data\ntargets: [{service: a, kubernetes: {kubeconfig: ~/.kube/prod, namespace: a, deployment: a}}]")
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(filepath.Dir(c.DataDir), "agent99.yaml"))
	require.Equal(t, "/home/ann/.kube/prod", c.Remedies.Targets[0].Kubernetes.Kubeconfig)
}

func TestNoFileAndAnEmptyOneGiveTheDefaults(t *testing.T) {
	t.Chdir(t.TempDir())
	none, err := Load("")
	require.NoError(t, err)
	require.Equal(t, "127.0.0.1:9100", none.Listen)
	empty, err := load(t, "# nothing yet\n")
	require.NoError(t, err)
	none.File = empty.File
	require.Equal(t, none, empty)
	_, err = Load("missing.yaml")
	require.ErrorContains(t, err, "missing.yaml")
}

func TestTheEnvironmentOverridesTheFileButTurnsNoVendorOn(t *testing.T) {
	t.Setenv("AGENT99_LISTEN", "127.0.0.1:1")
	for _, name := range []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "SLACK_BOT_TOKEN"} {
		t.Setenv(name, name)
	}
	c, err := load(t, "listen: 127.0.0.1:2")
	require.NoError(t, err)
	require.Equal(t, "127.0.0.1:1", c.Listen)
	require.Empty(t, c.Model.APIKey+c.Memory.APIKey+c.Slack.BotToken)

	c, err = load(t, "model: {provider: openai}")
	require.NoError(t, err)
	require.EqualValues(t, "OPENAI_API_KEY", c.Model.APIKey)
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"api_token: hunter2\nlisen: x":                             "line 2: lisen is not a setting",
		"verify:\n  windwo: 3s":                                    "line 2: verify.windwo is not a setting; check its spelling and indentation: verify takes delay, ",
		"targets:\n- service: a\n  dokcer: {}":                     "line 3: targets[0].dokcer is not a setting",
		"listen: a:1\nlisten: a:2":                                 "already defined",
		"listen: 9100":                                             "a host and a port",
		"verify:\n  window: 30":                                    "line 2: verify.window must be a duration",
		"approval:\n  expiry: soon":                                "approval.expiry must be a duration",
		"prometheus.url: http://a":                                 "indent `url:`",
		"prometheus: hunter2":                                      "prometheus must be a group",
		"prometheus:\n\turl: http://a":                             "line 2: YAML takes no tab",
		"log: {}\nlisten:\u00a0a:1":                                "line 2: a no-break space",
		"targets: [{service: a, for: b}]":                          "targets[0].for must be a list",
		"remediation: {dry_run: yes}":                              "remediation.dry_run must be true or false",
		"remediation:\n  dry_run:\n":                               "line 2: remediation.dry_run has no value",
		"slack:\n  channel: #incidents\n":                          "starts with #",
		"api_token: !env hunter2":                                  "tags are not supported",
		"runbooks: !!str a":                                        "tags are not supported",
		"verify: {windows: 2.5}":                                   "whole number",
		"limits: {webhooks: 010}":                                  "leading zero",
		"verify: {error_margin: 1%}":                               "verify.error_margin must be a number",
		"log: {level: verbose}":                                    "log.level must be debug, ",
		"auth: {trusted_proxies: [10.0.0.1]}":                      "auth.trusted_proxies[0] must be a network",
		"api_token: ${API_TOKEN}":                                  "not expanded",
		"database_url: postgres://a:${PASSWORD}@b/c":               "not expanded",
		"database_url: mysql://a:hunter2@b/c":                      "postgres://",
		"public_url: https://a.test/agent99":                       "no path",
		"verify: {min_requests: 0}":                                "no traffic never verifies",
		"api_token: hunter2\nwebhook_token: hunter2":               "are the same",
		"database_url_file: /dev/null":                             "is empty",
		"api_token_file: nowhere":                                  "api_token_file",
		"api_token: hunter2\napi_token_file: key":                  "api_token",
		"listen: a:1\n---\nlisten: a:2":                            "several YAML documents",
		"a: &a [1]\nb: &b [*a, *a]":                                "alias",
		"listen: " + strings.Repeat("[", 100_000):                  "nested",
		strings.Repeat("- ", 100_000):                              "nested",
		strings.Repeat("#", maxBytes+1):                            "1 MiB",
		"auth: {tokens: [{name: a, token: hunter2}]}":              "16 characters",
		"prometheus: {url: http://a}\nsignoz: {mcp_url: http://b}": "one source",
	} {
		_, err := load(t, text)
		require.ErrorContains(t, err, want, "%.60s", text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestGeneratedTokensAreKeptAndPrivate(t *testing.T) {
	first := Config{DataDir: filepath.Join(t.TempDir(), "data")}
	second := first
	require.NoError(t, first.EnsureTokens())
	require.NoError(t, second.EnsureTokens())
	require.Equal(t, first, second)
	require.NotEqual(t, first.APIToken, first.WebhookToken)
	info, err := os.Stat(filepath.Join(first.DataDir, APITokenFile))
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
}

func FuzzDecode(f *testing.F) {
	f.Add("listen: a:1\nverify: {window: 3s}\ntargets:\n- service: a\n  environment: &e {name: b}\n  docker: {container: a}\n- {service: c, environment: *e}\n")
	f.Add("auth:\n  tokens:\n  - {name: a, role: viewer, token: !!str 1}\nmodel:\n  <<: {provider: x}\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "_file") {
			return // It would read whatever path the fuzzer made up.
		}
		c := Default()
		if err := c.decode(strings.NewReader(text), dir); err != nil {
			require.NotEmpty(t, err.Error())
		} else if c.Validate() == nil {
			require.Positive(t, c.Lifecycle.Verify.Window)
		}
	})
}
