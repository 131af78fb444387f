package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// damage is what was done to one target, with what it takes to reverse it.
type damage struct {
	// Stopped is set once its containers were killed or frozen.
	Stopped bool `json:"stopped,omitempty"`
	Hogged  bool `json:"hogged,omitempty"`
	// CPU is its limit before the first fault that changed it.
	CPU *cpuLimit `json:"cpu,omitempty"`
	// Image and ImageID are what it ran before the first bad deploy.
	Image   string `json:"image,omitempty"`
	ImageID string `json:"image_id,omitempty"`
	// BadImages are ids. A container on any other image was deployed by someone else since.
	BadImages []string `json:"bad_images,omitempty"`
}

// journal is the file of damage by target, locked against other chaos commands.
type journal struct {
	path   string
	damage map[string]damage
	// lock is nil for a dry run, which writes nothing.
	lock *flock.Flock
}

func openJournal(ctx context.Context, dir string, dryRun bool) (*journal, error) {
	j := &journal{path: filepath.Join(dir, "chaos.json"), damage: map[string]damage{}}
	if !dryRun {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		j.lock = flock.New(filepath.Join(dir, "chaos.lock"))
		if _, err := j.lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
			return nil, fmt.Errorf("lock the chaos journal: %w", err)
		}
	}
	text, err := os.ReadFile(j.path)
	if err == nil {
		err = json.Unmarshal(text, &j.damage)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		j.close()
		return nil, fmt.Errorf("read %s: %w", j.path, err)
	}
	return j, nil
}

func (j *journal) save() error {
	if j.lock == nil {
		return nil
	}
	text, err := json.MarshalIndent(j.damage, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(j.path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(j.path+".new", j.path)
}

func (j *journal) close() {
	if j.lock != nil {
		_ = j.lock.Unlock() // The lock ends with the process in any case.
	}
}
