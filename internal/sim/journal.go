package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/runbook"
)

// Action is a runbook as its target saw it.
type Action struct {
	At       time.Time      `json:"at"`
	Runbook  runbook.ID     `json:"runbook"`
	Service  string         `json:"service"`
	Params   runbook.Params `json:"params"`
	Proposal string         `json:"proposal"`
	// Refused is set when the target was no longer as planned, and so was not touched.
	Refused bool `json:"refused,omitempty"`
}

func (a Action) is(id runbook.ID, s int) bool {
	return !a.Refused && a.Runbook == id && a.Service == services[s].name
}

// Duplicates counts the actions that repeat a proposal already carried out, refused or not.
func Duplicates(actions []Action) int {
	duplicates, done := 0, map[string]bool{}
	for _, a := range actions {
		if done[a.Proposal] {
			duplicates++
		} else if !a.Refused {
			done[a.Proposal] = true
		}
	}
	return duplicates
}

// Actions returns all that was done to the shop, oldest first.
func (w *World) Actions() []Action {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.actions)
}

func (w *World) record(a Action) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	a.At = w.clock.Now()
	actions := append(w.actions, a)
	if err := writeJournal(w.spec.Journal, actions); err != nil {
		return fmt.Errorf("write the simulator's journal: %w", err)
	}
	w.actions = actions
	return nil
}

// writeJournal replaces the file in one step, so that a killed process leaves the old or the new.
func writeJournal(path string, actions []Action) error {
	if path == "" {
		return nil
	}
	text, err := json.Marshal(actions)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func readJournal(path string) ([]Action, error) {
	text, err := os.ReadFile(path)
	if path == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var actions []Action
	if err == nil {
		err = json.Unmarshal(text, &actions)
	}
	if err != nil {
		return nil, fmt.Errorf("read the simulator's journal: %w", err)
	}
	return actions, nil
}
