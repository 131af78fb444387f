//go:build real

package lifecycle_test

import (
	"testing"

	"github.com/agent99/agent99/internal/store/storetest"
)

func TestRealOnPostgres(t *testing.T) { runSuite(t, storetest.Postgres(t)) }
