//go:build real

package store_test

import (
	"testing"

	"github.com/agent99/agent99/internal/store/storetest"
)

func TestRealStoreOnPostgres(t *testing.T) { testStore(t, storetest.Postgres(t)) }
