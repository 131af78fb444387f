package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADraftShowsNoPartOfASecretWhereverItEnds(t *testing.T) {
	text := "It is ghp_" + "Zq81LmT4vXc9Rb27NwKd53HsYp60JfGa1Ue8 at postgres://app:Zq81pass@db/shop now.\n"
	for end := range len(text) {
		require.NotContains(t, shareable(text[:end]), "Zq")
	}
	require.Contains(t, shareable(text), "@db/shop now.")
}
