package snapshot

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// headerWithin is how far into a file its header must start.
const headerWithin = 64 << 10

// Table reads a CSV file as people and spreadsheets save it. The first failure to read a cell is
// kept, and ends Each with the file, line and column.
type Table struct {
	name    string
	csv     *csv.Reader
	budget  *rowBudget
	skipped int
	rows    int
	header  []string
	row     []string
	err     error
	// decimal is the decimal mark seen so far, in a file whose separator is not a comma.
	decimal byte
}

// ReadTable opens dir/name or dir/name.gz, finds the header that holds the required columns and
// calls read. It reports fs.ErrNotExist when there is no such file.
func ReadTable(dir, name string, required []string, read func(*Table) error) error {
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path + ".gz"); err == nil {
		if _, err := os.Stat(path); err == nil {
			return fmt.Errorf("%s holds both %s and %[2]s.gz; remove one", dir, name)
		}
		path += ".gz"
	}
	if info, err := os.Stat(path); err == nil && info.Size() > maxFileBytes {
		return tooLarge(path)
	}
	lines := 0
	if err := withFile(path, func(r io.Reader) (err error) { lines, err = countLines(path, r); return err }); err != nil {
		return err
	}
	return withFile(path, func(r io.Reader) error {
		t, err := newTable(path, r, required)
		if t == nil {
			return err
		}
		if lines*len(t.header) > maxCells {
			return fmt.Errorf("%s: more than %d million cells; keep the hour around the alert", path, maxCells/1_000_000)
		}
		return read(t)
	})
}

// withFile calls read on a file's bytes, decompressed if its name ends in .gz.
func withFile(path string, read func(io.Reader) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if !strings.HasSuffix(path, ".gz") {
		return read(f)
	}
	r, err := gzip.NewReader(bufio.NewReaderSize(f, headerWithin))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return read(r)
}

func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// newTable returns nil for an empty file.
func newTable(name string, r io.Reader, required []string) (*Table, error) {
	t := &Table{name: name, budget: &rowBudget{r: decoded(r)}}
	buffered := bufio.NewReaderSize(t.budget, headerWithin)
	head, err := buffered.Peek(headerWithin)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(bytes.TrimSpace(head)) == 0 && err != nil {
		return nil, nil
	}
	if !bytes.Contains(head, []byte("\n")) && bytes.Contains(head, []byte("\r")) {
		// Excel's "Macintosh CSV" ends lines so.
		return newTable(name, transform.NewReader(buffered, runes.Map(returnToNewline)), required)
	}
	offset, separator, ok := findHeader(head, required)
	if !ok {
		return nil, fmt.Errorf("%s: no header row with the columns %s", name, strings.Join(required, ", "))
	}
	t.skipped = bytes.Count(head[:offset], []byte("\n"))
	_, _ = buffered.Discard(offset) // It was peeked, so it is there.
	t.csv = csv.NewReader(buffered)
	t.csv.Comma, t.csv.FieldsPerRecord, t.csv.ReuseRecord, t.csv.TrimLeadingSpace = separator, -1, true, separator != '\t'
	header, err := t.csv.Read()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, cell := range header {
		t.header = append(t.header, unguard(strings.TrimSpace(cell)))
	}
	for _, column := range required {
		if t.Column(column) < 0 {
			return nil, fmt.Errorf("%s: the header has no column %q", name, column)
		}
	}
	return t, nil
}

func returnToNewline(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

// findHeader skips titles and comments, and returns the separator that yields the required columns.
func findHeader(head []byte, required []string) (offset int, separator rune, ok bool) {
	for line := range strings.Lines(string(head)) {
		for _, separator := range ",;\t|" {
			cells := strings.FieldsFunc(line, func(r rune) bool { return r == separator || r == '\r' })
			for i, cell := range cells {
				cells[i] = columnKey(cell)
			}
			missing := func(column string) bool { return !slices.Contains(cells, columnKey(column)) }
			// A header longer than the bytes in hand may name its columns further on.
			cut := offset+len(line) == headerWithin && strings.Count(line, string(separator)) > 100
			if cut || !slices.ContainsFunc(required, missing) {
				return offset, separator, true
			}
		}
		offset += len(line)
	}
	return 0, 0, false
}

// columnKey makes "Trace ID", "traceId" and "trace_id" one name.
func columnKey(cell string) string {
	key := strings.Map(func(r rune) rune {
		if strings.ContainsRune(" \u00a0\t\r\n\"_-", r) {
			return -1
		}
		return r
	}, strings.ToLower(cell))
	if key == "timestamp" {
		return "time"
	}
	return key
}

// Column returns the position of a column, or -1, at which every cell is empty.
func (t *Table) Column(name string) int {
	key := columnKey(name)
	return slices.IndexFunc(t.header, func(cell string) bool { return columnKey(cell) == key })
}

// Each calls visit on every row that holds anything and does not repeat the header.
func (t *Table) Each(visit func()) error {
	for t.err == nil {
		t.budget.row = 0
		var err error
		var parse *csv.ParseError
		switch t.row, err = t.csv.Read(); {
		case err == nil:
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &parse):
			return fmt.Errorf("%s line %d: %w; put the cell in quotes and double the quotes inside it", t.name, parse.StartLine+t.skipped, parse.Err)
		default:
			return fmt.Errorf("%s: %w", t.name, err)
		}
		switch {
		case blank(t.row) || slices.Equal(t.row, t.header):
		case len(t.row) > len(t.header) && !blank(t.row[len(t.header):]):
			return fmt.Errorf("%s line %d: %d cells under %d columns; put a cell that holds %q in quotes", t.name, t.line(), len(t.row), len(t.header), t.csv.Comma)
		default:
			t.rows++
			visit()
		}
	}
	return t.err
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func (t *Table) line() int {
	line, _ := t.csv.FieldPos(0)
	return line + t.skipped
}

func (t *Table) fail(column int, err error) {
	if t.err == nil {
		t.err = fmt.Errorf("%s line %d, column %q: %w", t.name, t.line(), t.header[column], err)
	}
}

// Text returns a cell of the current row without the space around it.
func (t *Table) Text(column int) string {
	if column < 0 || column >= len(t.row) {
		return ""
	}
	return unguard(strings.TrimSpace(t.row[column]))
}

// Name returns a cell that must not be empty.
func (t *Table) Name(column int) string {
	name := t.Text(column)
	switch {
	case name == "":
		t.fail(column, errors.New("the cell is empty"))
	case !utf8.ValidString(name):
		t.fail(column, errNotUTF8)
	}
	return name
}

var errNotUTF8 = errors.New("the text is not UTF-8; save the file as CSV UTF-8")

// A spreadsheet runs a cell that starts with one of these. An apostrophe in front makes it text.
const formulaStarts = "=+-@\t\r'"

func guard(cell string) string {
	if cell != "" && strings.IndexByte(formulaStarts, cell[0]) >= 0 {
		return "'" + cell
	}
	return cell
}

func unguard(cell string) string {
	if len(cell) > 1 && cell[0] == '\'' && strings.IndexByte(formulaStarts, cell[1]) >= 0 {
		return cell[1:]
	}
	return cell
}
