package chaos

import (
	"bytes"
	"debug/elf"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/runbook/docker"
	"github.com/agent99/agent99/internal/runbook/targets"
)

func TestOnlyTestTargetsAreTouched(t *testing.T) {
	engine := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the engine got %s", r.URL) }))
	defer engine.Close()
	target := func(service, container string, test bool) targets.Target {
		return targets.Target{Service: service, TestTarget: test, Docker: &docker.Config{Host: "tcp://" + engine.Listener.Addr().String(), Container: container}}
	}
	lab, err := New(Options{Dir: t.TempDir(), Targets: []targets.Target{target("payment", "payment", false), target("cart", "one", true), target("cart", "two", true)}})
	require.NoError(t, err)
	for service, want := range map[string]string{"payment": "not a test target", "unknown": "not a test target", "cart": "several environments"} {
		_, err := lab.Inject(t.Context(), Fault{Kind: Kill, Service: service})
		require.ErrorContains(t, err, want)
		_, err = lab.Heal(t.Context(), service)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, lab.Preflight(t.Context(), service), want)
	}
	steps, err := lab.Heal(t.Context())
	require.NoError(t, err)
	require.Empty(t, steps)
}

func TestHogProgramIsAnExecutable(t *testing.T) {
	for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		program, err := hogProgram(architecture)
		require.NoError(t, err)
		file, err := elf.NewFile(bytes.NewReader(program))
		require.NoError(t, err)
		require.Equal(t, machine, file.Machine)
		require.EqualValues(t, len(program), file.Progs[0].Filesz)
	}
}
