package snapshot

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLimitsAreCheckedBeforeParsing(t *testing.T) {
	// Were the rows parsed first, the error would be about their time.
	wide := "time" + strings.Repeat(",", 10_000) + "\n" + strings.Repeat("x\n", 10_000)
	_, err := Read(folder(t, "alert.json", `{"time": 1772370000}`, "metrics.csv", wide))
	require.ErrorContains(t, err, "more than 100 million cells")

	_, err = countLines("logs.csv", strings.NewReader(strings.Repeat("\r", maxLines+1)))
	require.ErrorContains(t, err, "more than 20 million lines")
}

func TestSpanStatus(t *testing.T) {
	for _, status := range []string{"ERROR", "STATUS_CODE_ERROR", "2", "2.0", "14", "503", "502 Bad Gateway", "DATA_LOSS", "timed out"} {
		require.True(t, failed(status), status)
	}
	for _, status := range []string{"", "OK", "Unset", "0", "1", "200", "200 OK", "404 Not Found", "NO_ERROR", "default"} {
		require.False(t, failed(status), status)
	}
}
