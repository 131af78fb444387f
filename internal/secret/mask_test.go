package secret

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// body stands for the random part of a key. Keys are put together here so that scanners see none.
const body = "Zq81LmT4vXc9Rb27NwKd53HsYp60JfGa1Ue8"

var dirty = map[string]string{
	"key sk-ant-api03-" + body + " refused":                                              "key [masked] refused",
	"using ghp_" + body + ".":                                                            "using [masked].",
	"AKIA" + "Q3EXAMPLE7ABCDEF denied":                                                   "[masked] denied",
	"slack xoxb-" + "1234-5678-" + body:                                                  "slack [masked]",
	"POST https://hooks.slack.com/services/T01/B02/" + body:                              "POST https://[masked]",
	`line\nsk_live_` + body:                                                              `line\n[masked]`,
	"jwt eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." + body + " is old":                       "jwt [masked] is old",
	"Authorization: Bearer abc.def status=401":                                           "Authorization: [masked] status=401",
	"authorization=Basic dXNlcjpwYXNz":                                                   "authorization=[masked]",
	"map[Authorization:[Token 9f8e7d] Accept:[*/*]]":                                     "map[Authorization:[[masked]] Accept:[*/*]]",
	"sent bearer " + body + " twice":                                                     "sent bearer [masked] twice",
	"Cookie: sid=abc; theme=dark\nHost: shop":                                            "Cookie: [masked]\nHost: shop",
	"dial postgres://app:p@ss:w0rd@db:5432/shop failed":                                  "dial postgres://app:[masked]@db:5432/shop failed",
	"redis://:hunter2@cache":                                                             "redis://:[masked]@cache",
	"amqp://app:ab/cd+e@mq/vhost":                                                        "amqp://app:[masked]@mq/vhost",
	"https://" + body + "@git.example/repo":                                              "https://[masked]@git.example/repo",
	"open app:hunter2@tcp(db:3306)/shop":                                                 "open app:[masked]@tcp(db:3306)/shop",
	"GET /pay?api_key=abc123&user=7":                                                     "GET /pay?api_key=[masked]&user=7",
	"next=%2Fpay%3Ftoken%3Dabc123":                                                       "next=%2Fpay%3Ftoken%3D[masked]",
	"Server=db;Password=a;b,c&d;Timeout=5":                                               "Server=db;Password=[masked];Timeout=5",
	"DB_PASS=swordfish PORT=80":                                                          "DB_PASS=[masked] PORT=80",
	"AWS_SECRET_ACCESS_KEY = ab/cd+ef":                                                   "AWS_SECRET_ACCESS_KEY = [masked]",
	`[{"name":"DB_PASSWORD","value":"a b"},{"name":"PORT","value":"80"}]`:                `[{"name":"DB_PASSWORD","value":"[masked]"},{"name":"PORT","value":"80"}]`,
	"EnvVar{Name:API_TOKEN,Value:abc1,ValueFrom:nil}":                                    "EnvVar{Name:API_TOKEN,Value:[masked],ValueFrom:nil}",
	"- name: DB_PASSWORD\n  value: swordfish":                                            "- name: DB_PASSWORD\n  value: [masked]",
	"user[password]=a1&user%5Bpassword%5D=a1":                                            "user[password]=[masked]",
	"user%5Bpassword%5D=a1 password2=a1":                                                 "user%5Bpassword%5D=[masked] password2=[masked]",
	"password_confirmation=swordfish":                                                    "password_confirmation=[masked]",
	"password: swordfish":                                                                "password: [masked]",
	"client_secret: swordfish":                                                           "client_secret: [masked]",
	"X-Api-Key: abc":                                                                     "X-Api-Key: [masked]",
	`{"password":"two \"odd\" words","user":"ann"}`:                                      `{"password":"[masked]","user":"ann"}`,
	`{"body":"{\"accessToken\": \"a b\",\"n\":1}"}`:                                      `{"body":"{\"accessToken\": \"[masked]\",\"n\":1}"}`,
	`{"cvv":123,"n":1}`:                                                                  `{"cvv":[masked],"n":1}`,
	`{:password => 'a b'}`:                                                               `{:password => '[masked]'}`,
	`password="cut sho`:                                                                  `password="[masked]`,
	"<password>a1</password><user>ann</user>":                                            "<password>[masked]</password><user>ann</user>",
	"mysql --password swordfish --host db":                                               "mysql --password [masked] --host db",
	"curl -sS -u ann:hunter2 https://shop/pay":                                           "curl -sS -u ann:[masked] https://shop/pay",
	"curl -fsu 'ann:a b' -Ubob:x --user=:y url":                                          "curl -fsu 'ann:[masked]' -Ubob:[masked] --user=:[masked] url",
	`["curl","--user","ann:a b","url"]`:                                                  `["curl","--user","ann:[masked]","url"]`,
	"curl token=a1 -u " + body + ": url":                                                 "curl token=[masked] -u [masked]: url",
	"mysql -uroot -pswordfish -P3306 shop":                                               "mysql -uroot -p[masked] -P3306 shop",
	"/usr/bin/mysqldump -p'a b' shop":                                                    "/usr/bin/mysqldump -p'[masked]' shop",
	`["mariadb-admin","-pswordfish","ping"]`:                                             `["mariadb-admin","-p[masked]","ping"]`,
	"CREATE USER a IDENTIFIED BY 'x y'":                                                  "CREATE USER a IDENTIFIED BY '[masked]'",
	"login with password hunter2 failed":                                                 "login with password [masked] failed",
	"the password is hunter2":                                                            "the password is [masked]",
	"card 4111111111111111 declined":                                                     "card [masked] declined",
	"card=5555-5555-5555-4444, 3782 822463 10005.":                                       "card=[masked], [masked].",
	"4242 4242 4242 4242 123":                                                            "[masked] 123",
	"a " + pemBegin + "RSA PRIVATE KEY-----\nMIIE\n" + pemEnd + "RSA PRIVATE KEY----- b": "a [masked] b",
	"a " + pemBegin + "PRIVATE KEY-----\nMIIE":                                           "a [masked]",
}

var clean = []string{
	"",
	"High error rate on checkout-service in prod/eu-1: 12.5% over the last 5 minutes",
	"trace_id=4bf92f3577b34da6a3ce929d0e0e4736 span_id=00f067aa0ba902b7",
	"request 41111111-1111-1111-1111-111111111111 took 0.4111111111111111 s",
	"at 1798946600004 1798946600000008 1798946600000000005 2027-01-03T03:23:20.123Z 2027010312000004",
	"order 4111111111111112 of 4111111111111111a",
	"sk-learn-model-server-7d9f8c6b5-x2x4z restarted",
	"dial tcp token-service:8080 and auth-token:9000: connection refused",
	"invalid token: signature is invalid",
	"failed to read secret: context deadline exceeded",
	`secret "db-credentials" not found`,
	`password authentication failed for user "app"`,
	"Bearer token missing; basic health-check passed; token: expired",
	"authorization: permission denied",
	"[reset-password]: started; service=reset-password value=0.93",
	"max_tokens=100 bypass=on token_count=5 password= user=ann",
	`{"token":null,"secret":{"name":"db"}}`,
	"https://grafana.example:3000/d/a?user=ann@example.com ssh://git@host/repo",
	pemBegin + "CERTIFICATE-----",
	"docker run -u 1000:1000 -p8080:80 shop",
	"curl -u ann --user-agent probe:1 https://shop:8443",
	`mysql -u app -p shop on mysql-primary, as ["mysql","-p","shop"]`,
	"Zahlung fehlgeschlagen: 支払い",
}

func TestMask(t *testing.T) {
	for text, want := range dirty {
		require.Equal(t, want, Mask(text), text)
	}
	for _, text := range clean {
		require.Equal(t, text, Mask(text))
		require.Zero(t, testing.AllocsPerRun(1, func() { Mask(text) }), text)
	}
}

func TestMaskField(t *testing.T) {
	for _, name := range []string{"password", "DB_PASS", "http.request.header.authorization", "apiKey", "x-auth-token"} {
		require.Equal(t, hidden, MaskField(name, "two words"), name)
		require.Empty(t, MaskField(name, ""))
	}
	for _, name := range []string{"", "service", "bypass", "secret_name", "token_type", "group_key"} {
		require.Equal(t, "payment", MaskField(name, "payment"), name)
	}
	require.Equal(t, "token=[masked]", MaskField("url", "token=abc"))
}

func FuzzMask(f *testing.F) {
	for text := range dirty {
		f.Add(text)
	}
	for _, text := range clean {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		once := Mask(text)
		require.Equal(t, once, Mask(once))
		if !strings.Contains(text, body) {
			require.NotContains(t, Mask(text+"\n ghp_"+body), body)
		}
	})
}

func BenchmarkMask(b *testing.B) {
	inputs := map[string]string{"label": "checkout-service", "sentence": clean[1], "secret": "GET /pay?api_key=abc123&user=7"}
	for _, unit := range []string{"sk-", "://a", "token ", "token:", "password=", "bearer a", "4111 ", "@tcp(", `\`, "cookie: a ", "token:a,", "value=", "curl -u ", " -p"} {
		inputs["1MB of "+unit] = strings.Repeat(unit, 1<<20/len(unit))
	}
	for name, text := range inputs {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				Mask(text)
			}
		})
	}
}
