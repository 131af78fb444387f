package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// Limits on one file, after decompression.
const (
	maxRowBytes  = 16 << 20
	maxFileBytes = 2 << 30
	maxLines     = 20_000_000
	maxCells     = 100_000_000
)

var errRowTooLong = fmt.Errorf("a row is longer than %d MiB; look for a quote that is never closed", maxRowBytes>>20)

func tooLarge(name string) error {
	return fmt.Errorf("%s: more than %d GiB; keep the hour around the alert", name, maxFileBytes>>30)
}

// countLines refuses a file that is too large before any of it is parsed or kept. Counting is
// far quicker than parsing.
func countLines(name string, r io.Reader) (int, error) {
	buffer := make([]byte, 256<<10)
	var size int64
	var newlines, returns int
	for {
		n, err := r.Read(buffer)
		size += int64(n)
		newlines, returns = newlines+bytes.Count(buffer[:n], []byte("\n")), returns+bytes.Count(buffer[:n], []byte("\r"))
		switch lines := max(newlines, returns); {
		case size > maxFileBytes:
			return 0, tooLarge(name)
		case lines > maxLines:
			return 0, fmt.Errorf("%s: more than %d million lines; keep the hour around the alert", name, maxLines/1_000_000)
		case errors.Is(err, io.EOF):
			return lines, nil
		case err != nil:
			return 0, fmt.Errorf("%s: %w", name, err)
		}
	}
}

// rowBudget stops a row from growing without end.
type rowBudget struct {
	r   io.Reader
	row int
}

func (b *rowBudget) Read(p []byte) (int, error) {
	if b.row > maxRowBytes {
		return 0, errRowTooLong
	}
	n, err := b.r.Read(p)
	b.row += n
	return n, err
}
