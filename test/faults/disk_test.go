//go:build real && linux

package faults

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/test/programs"
)

// smallDisk mounts a file system of its own, which takes root. Fill leaves it no room until free is called.
func smallDisk(t *testing.T) (dir string, fill func() (free func())) {
	dir, err := os.MkdirTemp("", "disk")
	require.NoError(t, err)
	require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=160m,mode=0755"))
	t.Cleanup(func() {
		require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH))
		require.NoError(t, os.Remove(dir))
	})
	return dir, func() func() {
		ballast := filepath.Join(dir, "ballast")
		require.ErrorIs(t, os.WriteFile(ballast, make([]byte, 160<<20), 0o600), syscall.ENOSPC)
		return func() { require.NoError(t, os.Remove(ballast)) }
	}
}

// fillMidway fills the disk while incidents are at every stage, and opens more until a write has failed.
func fillMidway(tr *trial, fill func() func(), sites int) {
	for range 3 {
		tr.open(approve)
		time.Sleep(300 * time.Millisecond)
	}
	free := fill()
	refused := func() bool {
		return slices.ContainsFunc(tr.replicas, func(a *programs.Agent) bool {
			return strings.Contains(a.Output(), "No space left") || strings.Contains(a.Output(), "disk is full")
		})
	}
	for tr.started < sites && !refused() {
		tr.open(approve)
		time.Sleep(300 * time.Millisecond)
	}
	programs.Await(tr, time.Minute, "a write to fail", refused)
	time.Sleep(2 * time.Second)
	free()
}

func TestRealFullDiskOnSQLite(t *testing.T) {
	t.Parallel()
	dir, fill := smallDisk(t)
	tr := startTrial(t, setup{sites: 12, replicas: 1, dataDir: filepath.Join(dir, "data")})
	fillMidway(tr, fill, 12)
	tr.judge("a full disk")
}

func TestRealFullDiskOnPostgres(t *testing.T) {
	t.Parallel()
	dir, fill := smallDisk(t)
	tr := startTrial(t, setup{sites: 12, replicas: 3, databaseURL: programs.StartPostgresIn(t, dir).NewDatabase(t)})
	fillMidway(tr, fill, 12)
	tr.judge("a full disk under three replicas")
}
