package programs

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Postgres is a PostgreSQL server with pgvector.
type Postgres struct {
	// Addr is its host:port, and Dir its data folder.
	Addr, Dir string
	t         testing.TB
	owner     *syscall.Credential
	process   *Process
	databases atomic.Int64
}

// StartPostgres starts a new, empty server.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	// Not t.TempDir, whose parent only its owner can enter.
	dir, err := os.MkdirTemp("", "postgres")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return StartPostgresIn(t, dir)
}

// StartPostgresIn starts a new server that keeps its data under dir.
func StartPostgresIn(t testing.TB, dir string) *Postgres {
	t.Helper()
	pg := &Postgres{Addr: FreeAddr(t), Dir: filepath.Join(dir, "data"), t: t}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		nobody, err := user.Lookup("nobody")
		if err != nil {
			t.Fatal(err)
		}
		uid, _ := strconv.ParseUint(nobody.Uid, 10, 32)
		gid, _ := strconv.ParseUint(nobody.Gid, 10, 32)
		pg.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		if err := os.Chown(dir, int(uid), int(gid)); err != nil {
			t.Fatal(err)
		}
	}
	if out, err := pg.command("initdb", "-D", pg.Dir, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	pg.Start()
	return pg
}

func (pg *Postgres) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(Find(pg.t, name), args...)
	cmd.Dir = filepath.Dir(pg.Dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: pg.owner}
	return cmd
}

// Start starts the server again after Crash, and waits until it takes connections.
func (pg *Postgres) Start() {
	host, port, _ := net.SplitHostPort(pg.Addr)
	pg.process = Start(pg.t, pg.command("postgres", "-D", pg.Dir, "-h", host, "-p", port, "-k", "", "-c", "max_connections=200"))
	Await(pg.t, 2*time.Minute, "PostgreSQL", func() bool { return pg.exec("SELECT 1") == nil })
}

// Crash ends the server at once, so that its next start recovers from the write-ahead log.
func (pg *Postgres) Crash() {
	pg.process.Signal(syscall.SIGQUIT)
	<-pg.process.Exited()
}

// NewDatabase creates an empty database and returns its URL.
func (pg *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprintf("test%d", pg.databases.Add(1))
	if err := pg.exec("CREATE DATABASE " + name); err != nil {
		t.Fatal(err)
	}
	return pg.url(name)
}

func (pg *Postgres) url(database string) string {
	return "postgres://postgres@" + pg.Addr + "/" + database + "?sslmode=disable"
}

func (pg *Postgres) exec(statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, pg.url("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// PID is the process id of the server's parent process.
func (pg *Postgres) PID() int { return pg.process.PID() }
