package programs

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/client"
)

// Docker is an engine of its own, with no bridge: containers use the network "host" or "none".
type Docker struct {
	// Host is its address, as DOCKER_HOST takes it.
	Host   string
	Client *client.Client
	t      testing.TB
}

// StartDocker starts an empty engine, which needs root. Several can run at once.
func StartDocker(t testing.TB) *Docker {
	t.Helper()
	if _, err := net.InterfaceByName("docker0"); err == nil {
		t.Fatal("another Docker engine owns docker0, which an engine with no bridge would delete; run this test on a machine without one")
	}
	// Not t.TempDir, which is too long for the path of a socket.
	dir, err := os.MkdirTemp("", "docker")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// The engine leaves this mounted once a container has used the host's network.
		_ = exec.Command("umount", filepath.Join(dir, "run", "netns", "default")).Run()
		_ = os.RemoveAll(dir)
	})
	settings := filepath.Join(dir, "daemon.json")
	if err := os.WriteFile(settings, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	d := &Docker{Host: "unix://" + filepath.Join(dir, "docker.sock"), t: t}
	if d.Client, err = client.New(client.WithHost(d.Host)); err != nil {
		t.Fatal(err)
	}
	engine := Start(t, exec.Command(Find(t, "dockerd"), "--host", d.Host, "--config-file", settings,
		"--data-root", filepath.Join(dir, "data"), "--exec-root", filepath.Join(dir, "run"), "--pidfile", filepath.Join(dir, "pid"),
		"--containerd-namespace", filepath.Base(dir), "--containerd-plugins-namespace", filepath.Base(dir)+"-plugins",
		"--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"))
	t.Cleanup(d.removeContainers)
	Await(t, 2*time.Minute, "the Docker engine", func() bool {
		if engine.cmd.Process.Signal(syscall.Signal(0)) != nil {
			t.Fatal("dockerd ended at its start")
		}
		_, err := d.Client.Ping(t.Context(), client.PingOptions{NegotiateAPIVersion: true})
		return err == nil
	})
	return d
}

// removeContainers spares the engine from waiting out each container's stop timeout.
func (d *Docker) removeContainers() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	list, _ := d.Client.ContainerList(ctx, client.ContainerListOptions{All: true}) // The engine's shutdown ends what is missed.
	for _, c := range list.Items {
		_, _ = d.Client.ContainerRemove(ctx, c.ID, client.ContainerRemoveOptions{Force: true})
	}
	_ = d.Client.Close()
}

// Command returns a Docker program, such as "docker" or "docker-compose", aimed at this engine.
func (d *Docker) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(Find(d.t, program), args...)
	cmd.Env = append(os.Environ(), "DOCKER_HOST="+d.Host, "DOCKER_CONTEXT=", "DOCKER_TLS_VERIFY=", "DOCKER_API_VERSION="+d.Client.ClientVersion())
	return cmd
}

// Run runs the docker client and returns what it printed. A failure fails t.
func (d *Docker) Run(t testing.TB, args ...string) string {
	t.Helper()
	return output(t, d.Command("docker", args...))
}

// Image makes an image that holds only a static binary, as its entrypoint /app. Changes are
// Dockerfile lines, such as "ENV VERSION=2".
func (d *Docker) Image(t testing.TB, ref, binary string, changes ...string) {
	t.Helper()
	program, err := os.ReadFile(binary)
	if err != nil {
		t.Fatal(err)
	}
	var archive bytes.Buffer // Writes to it cannot fail.
	w := tar.NewWriter(&archive)
	_ = w.WriteHeader(&tar.Header{Name: "app", Mode: 0o755, Size: int64(len(program))})
	_, _ = w.Write(program)
	_ = w.Close()
	args := []string{"import", "--change", `ENTRYPOINT ["/app"]`}
	for _, change := range changes {
		args = append(args, "--change", change)
	}
	cmd := d.Command("docker", append(args, "-", ref)...)
	cmd.Stdin = &archive
	output(t, cmd)
}

// BuildStatic compiles a main package of this repository, such as "./test/shop", for Image.
func BuildStatic(t testing.TB, pkg string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "app")
	cmd := exec.Command(Find(t, "go"), "build", "-ldflags=-s -w", "-o", binary, pkg)
	cmd.Dir, cmd.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
	output(t, cmd)
	return binary
}

// output runs cmd and returns its standard output. A failure fails t.
func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &complaints))
	}
	return strings.TrimSpace(string(out))
}
