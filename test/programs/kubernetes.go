package programs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Kubernetes is etcd, an API server with RBAC, and the controllers of Deployments and StatefulSets.
// There is no kubelet, so its pods stay pending.
type Kubernetes struct {
	// Kubeconfig is the path of an administrator's config, and Admin is the same for a client.
	Kubeconfig string
	Admin      *rest.Config
}

// StartKubernetes starts an empty cluster.
func StartKubernetes(t testing.TB) *Kubernetes {
	t.Helper()
	dir, token := t.TempDir(), rand.Text()
	etcd, peer, addr := "http://"+FreeAddr(t), "http://"+FreeAddr(t), FreeAddr(t)
	Start(t, exec.Command(Find(t, "etcd"), "--data-dir", filepath.Join(dir, "etcd"), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	AwaitHTTP(t, etcd+"/health")

	tokens, key := filepath.Join(dir, "tokens.csv"), filepath.Join(dir, "accounts.key")
	for path, content := range map[string][]byte{tokens: []byte(token + ",admin,admin,system:masters\n"), key: signingKey(t)} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	host, port, _ := net.SplitHostPort(addr)
	server := Start(t, exec.Command(Find(t, "kube-apiserver"), "--etcd-servers", etcd, "--cert-dir", dir,
		"--bind-address", host, "--secure-port", port, "--advertise-address", host, "--endpoint-reconciler-type=none",
		"--token-auth-file", tokens, "--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/24",
		"--service-account-key-file", key, "--service-account-signing-key-file", key, "--service-account-issuer", "https://"+addr))
	t.Cleanup(server.Kill) // An orderly end waits for open watches.

	k := &Kubernetes{Admin: &rest.Config{
		Host: "https://" + addr, BearerToken: token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(dir, "apiserver.crt")},
	}}
	Await(t, 3*time.Minute, "the Kubernetes API server", k.ready)
	k.Kubeconfig = WriteKubeconfig(t, k.Admin)
	controllers := Start(t, exec.Command(Find(t, "kube-controller-manager"), "--kubeconfig", k.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--controllers=deployment,replicaset,statefulset,serviceaccount", "--kube-api-qps=200", "--kube-api-burst=400"))
	t.Cleanup(controllers.Kill)
	return k
}

func (k *Kubernetes) ready() bool {
	// The server writes its certificate and then its key.
	if _, err := os.Stat(filepath.Join(filepath.Dir(k.Admin.CAFile), "apiserver.key")); err != nil {
		return false
	}
	client, err := rest.HTTPClientFor(k.Admin)
	if err != nil {
		return false
	}
	client.Timeout = 10 * time.Second
	resp, err := client.Get(k.Admin.Host + "/readyz")
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// WriteKubeconfig saves c's address, certificate authority and token, and returns the file's path.
func WriteKubeconfig(t testing.TB, c *rest.Config) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	err := clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"test": {Server: c.Host, CertificateAuthority: c.CAFile}},
		AuthInfos:      map[string]*api.AuthInfo{"test": {Token: c.BearerToken}},
		Contexts:       map[string]*api.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path)
	if err != nil {
		t.Fatal(fmt.Errorf("write a kubeconfig: %w", err))
	}
	return path
}

func signingKey(t testing.TB) []byte {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})
}
