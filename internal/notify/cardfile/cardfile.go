// Package cardfile appends incidents' cards to a JSON Lines file.
package cardfile

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/agent99/agent99/internal/notify"
)

// lineStart begins every line, and is followed by the event's id.
const lineStart = `{"id":"`

// File is a notifier that writes one line for each milestone of an incident. It opens the file for
// each line, so the file may be rotated at any time. Only one process may write to it.
type File struct {
	path string
	mu   sync.Mutex
}

// New returns a notifier that writes to path, which it creates when it first needs it.
func New(path string) *File { return &File{path: path} }

// Name implements notify.Notifier.
func (*File) Name() string { return "cardfile" }

// Announce implements notify.Notifier. The receipt holds the file's size after the incident's last
// line, so that a line in doubt is looked for only in what was written since.
func (f *File) Announce(_ context.Context, a notify.Announcement) (string, error) {
	mark, offset, _ := strings.Cut(a.Receipt, "@")
	event, mark := a.NextEvent(mark)
	if event == nil {
		return a.Receipt, nil
	}
	since, _ := strconv.ParseInt(offset, 10, 64) // With no receipt, look from the start.
	size, err := f.write(event, a.InDoubt, since)
	if err != nil {
		return "", fmt.Errorf("write card file: %w", err)
	}
	return mark + "@" + strconv.FormatInt(size, 10), nil
}

func (f *File) write(event *notify.Event, inDoubt bool, since int64) (int64, error) {
	line, err := json.Marshal(event)
	if err != nil {
		return 0, err
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	size, err := f.add(file, event.ID, append(line, '\n'), inDoubt, since)
	// Outside the lock, so that lines written together share a flush.
	return size, errors.Join(err, file.Sync())
}

// add appends a line, unless it is in doubt and found, and returns the file's size.
func (f *File) add(file *os.File, id string, line []byte, inDoubt bool, since int64) (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	size, err := mend(file)
	if err != nil {
		return 0, err
	}
	if inDoubt {
		if since > size { // The file was rotated.
			since = 0
		}
		if found, err := holds(io.NewSectionReader(file, since, size-since), id); found || err != nil {
			return size, err
		}
	}
	n, err := file.Write(line)
	if err != nil {
		return 0, errors.Join(err, file.Truncate(size))
	}
	return size + int64(n), nil
}

// mend makes the file end with a whole line, and returns its size. It cuts off a line of ours that
// a crash tore; anything else was put there by someone, and only gets its newline.
func mend(file *os.File) (int64, error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	tail, err := unfinishedLine(file, size)
	if err != nil || len(tail) == 0 {
		return size, err
	}
	if strings.HasPrefix(lineStart, string(tail[:min(len(tail), len(lineStart))])) && !json.Valid(tail) {
		size -= int64(len(tail))
		return size, file.Truncate(size)
	}
	_, err = file.WriteString("\n")
	return size + 1, err
}

// unfinishedLine returns what follows the last newline.
func unfinishedLine(file *os.File, size int64) ([]byte, error) {
	for n := int64(1); ; n *= 64 {
		tail := make([]byte, min(n, size))
		if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
			return nil, err
		}
		if i := bytes.LastIndexByte(tail, '\n'); i >= 0 || n >= size {
			return tail[i+1:], nil
		}
	}
}

func holds(r io.Reader, id string) (bool, error) {
	want := []byte(lineStart + id + `"`)
	for lines := bufio.NewReaderSize(r, 64<<10); ; {
		// A long line comes in pieces. Quotes within strings are escaped, so only a first piece can match.
		piece, _, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		if err != nil || bytes.HasPrefix(piece, want) {
			return err == nil, err
		}
	}
}
