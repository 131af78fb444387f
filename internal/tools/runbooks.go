package tools

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/secret"
)

// maxNoteBytes is how much of a Markdown runbook is read.
const maxNoteBytes = 64 << 10

func (s *Session) runbooks(_ context.Context, a args) Result {
	var lines []string
	entries := s.Allowed()
	slices.SortStableFunc(entries, func(x, y runbook.Entry) int { return cmp.Compare(s.suspicion(y.Service), s.suspicion(x.Service)) })
	for _, e := range entries {
		if a.Name == "" || a.Name == e.Service || a.Name == string(e.Runbook) {
			lines = append(lines, fmt.Sprintf("Allowed: %s on %s, for %v. %s", e.Runbook, e.Service, e.Causes, e.Description))
		}
	}
	if len(lines) == 0 && a.Name == "" {
		lines = []string{"No runbook is allowed in this incident."}
	}
	allowed := Fit(lines, resultTokens/2)
	notes, err := teamNotes(s.kit.RunbooksDir, a.Name)
	if err != nil {
		return Failure("The team's runbooks could not be read: %v.", err)
	}
	return Result{Text: allowed + Fit(notes, 2*resultTokens-Tokens(allowed))}
}

// suspicion is the brief's confidence in a service. What is cut from a list should be the least suspect.
func (s *Session) suspicion(service string) (total float64) {
	if s.incident.Brief == nil {
		return 0
	}
	for _, h := range s.incident.Brief.Hypotheses {
		if h.Service == service {
			total += h.Confidence
		}
	}
	return total
}

// teamNotes returns the lines of the one Markdown file that has or mentions name, or else a list of
// those that do. No path or link leads out of the folder.
func teamNotes(dir, name string) ([]string, error) {
	if dir == "" {
		return []string{"No folder of the team's notes is configured."}, nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	files, err := markdownIn(root.FS())
	if err != nil {
		return nil, err
	}
	name = strings.ToLower(name)
	if i := slices.IndexFunc(files, func(file string) bool {
		file = strings.ToLower(file)
		return file == name || strings.TrimSuffix(path.Base(file), path.Ext(file)) == name
	}); i >= 0 {
		files = files[i : i+1]
	} else if name != "" {
		files = slices.DeleteFunc(files, func(file string) bool {
			text, _ := readNote(root, file) // A file that cannot be read can still match by its name.
			return !strings.Contains(strings.ToLower(file+"\n"+text), name)
		})
	}
	if name == "" || len(files) != 1 {
		return append([]string{fmt.Sprintf("%d of the team's notes match:", len(files))}, files...), nil
	}
	text, err := readNote(root, files[0])
	return append([]string{files[0] + ":"}, paragraphs(text)...), err
}

func markdownIn(folder fs.FS) ([]string, error) {
	var files []string
	err := fs.WalkDir(folder, ".", func(file string, entry fs.DirEntry, err error) error {
		switch ext := strings.ToLower(path.Ext(file)); {
		case err != nil:
			return err
		case entry.IsDir() && file != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir() && (ext == ".md" || ext == ".markdown"):
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

func readNote(root *os.Root, file string) (string, error) {
	f, err := root.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxNoteBytes))
	return string(text), err
}

// paragraphs masks a text whole, since a key may span lines, and splits it into lines that Fit keeps whole.
func paragraphs(text string) []string {
	var lines []string
	for line := range strings.Lines(secret.Mask(text)) {
		for part := range slices.Chunk([]rune(strings.TrimSpace(line)), maxLine) {
			lines = append(lines, string(part))
		}
	}
	return lines
}
