package lifecycle

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/secret"
)

// draftInterval is how often an answer that is being written is passed on to its asker.
const draftInterval = 100 * time.Millisecond

// draft is an answer being written. It goes through the database, as its asker may be on any replica.
type draft struct {
	engine   *Engine
	incident incident.ID
	identity string
	saved    string

	mu   sync.Mutex
	text strings.Builder
}

func (d *draft) add(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.text.WriteString(text)
}

func (d *draft) save(ctx context.Context) error {
	d.mu.Lock()
	text := shareable(d.text.String())
	d.mu.Unlock()
	if text == d.saved {
		return nil
	}
	if err := d.engine.Store.SaveDraft(ctx, d.incident, d.identity, text); err != nil {
		return err
	}
	d.saved = text
	d.engine.written.send()
	return nil
}

// shareable trims and masks the text as the answer will be, so that the answer continues it. An
// unfinished word is held back, since half a secret may not look like one.
func shareable(text string) string {
	text = strings.TrimRightFunc(text, func(r rune) bool { return '!' <= r && r <= '~' })
	return secret.Mask(strings.TrimSpace(text))
}
