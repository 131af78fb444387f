package programs

import (
	"os/exec"
	"testing"
)

// StartAlertmanager starts a server with the text of alertmanager.yml, and returns its host:port.
func StartAlertmanager(t testing.TB, config string) string {
	t.Helper()
	addr := FreeAddr(t)
	Start(t, exec.Command(Find(t, "alertmanager", "prometheus-alertmanager"),
		"--config.file", WriteFile(t, "alertmanager.yml", config), "--storage.path", t.TempDir(),
		"--web.listen-address", addr, "--cluster.listen-address="))
	AwaitHTTP(t, "http://"+addr+"/-/ready")
	return addr
}
