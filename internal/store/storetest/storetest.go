// Package storetest opens stores for tests, so that one suite can run on both databases.
package storetest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/test/programs"
)

// Backend gives the options of a new, empty database each time it is called.
type Backend func(testing.TB) store.Options

// SQLite is a Backend.
func SQLite(t testing.TB) store.Options { return store.Options{DataDir: t.TempDir(), Scratch: true} }

// Postgres starts a server and returns its Backend.
func Postgres(t testing.TB) Backend {
	server := programs.StartPostgres(t)
	return func(t testing.TB) store.Options { return store.Options{DatabaseURL: server.NewDatabase(t)} }
}

// Open opens a store that is closed when the test ends.
func Open(t testing.TB, o store.Options) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), o)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}
