package web

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/incident"
)

const (
	// pollEvery is how soon a stream sees what another replica did.
	pollEvery = time.Second
	// calm is the least time between a stream's queries, however fast incidents change.
	calm = 100 * time.Millisecond
	// beatEvery keeps proxies from closing a quiet stream, and is how long one outlives its session.
	beatEvery = 10 * time.Second
)

type shutdownKey struct{}

// BaseContext is the base context for a server that shuts down when ctx ends. Event streams then end
// at once, while other requests get to finish.
func BaseContext(ctx context.Context) context.Context {
	return context.WithValue(context.WithoutCancel(ctx), shutdownKey{}, ctx.Done())
}

// news writes the events that follow the one numbered after, and returns the number of the last.
type news func(ctx context.Context, w io.Writer, after int64) (int64, error)

// stream sends news until the client, its session or the server goes. After a failure it just ends:
// the browser comes back with the id of the last event that it got.
func (c *console) stream(w http.ResponseWriter, r *http.Request, next news) error {
	ctx, control := r.Context(), http.NewResponseController(w)
	shutdown, _ := ctx.Value(shutdownKey{}).(<-chan struct{})
	after, err := strconv.ParseInt(cmp.Or(r.Header.Get("Last-Event-ID"), r.Form.Get("after"), "0"), 10, 64)
	if err != nil {
		return fmt.Errorf("%w: the last event's id is not a number", incident.ErrInvalid)
	}
	startStream(w, "text/event-stream")
	fmt.Fprint(w, "retry: 1000\n\n")
	for beat := time.Now(); ; time.Sleep(calm) {
		changed := c.Engine.Changed()
		_ = control.SetWriteDeadline(time.Now().Add(3 * beatEvery)) // Without one, a stalled client is still dropped by TCP.
		if time.Since(beat) >= beatEvery {
			if _, err := c.Sessions.Identify(r); err != nil {
				return nil
			}
			beat = time.Now()
			fmt.Fprint(w, "event: beat\ndata:\n\n")
		}
		if after, err = next(ctx, w, after); err != nil || control.Flush() != nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-shutdown:
			return nil
		case <-changed:
		case <-time.After(pollEvery):
		}
	}
}

func startStream(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Accel-Buffering", "no") // nginx would hold it back.
}

var lineBreaks = strings.NewReplacer("\r\n", "\ndata: ", "\r", "\ndata: ", "\n", "\ndata: ")

func writeEvent(w io.Writer, id int64, data string) {
	fmt.Fprintf(w, "id: %d\ndata: %s\n\n", id, lineBreaks.Replace(data))
}

// streamActivity sends each of an incident's events as an item of its feed.
func (c *console) streamActivity(w http.ResponseWriter, r *http.Request, id incident.ID) error {
	if _, err := c.store.Incident(r.Context(), id, 0); err != nil {
		return err
	}
	return c.stream(w, r, func(ctx context.Context, w io.Writer, after int64) (int64, error) {
		events, err := c.store.Events(ctx, id, after, 1000)
		for _, e := range events {
			var item strings.Builder
			if err := activityItem(e).Render(ctx, &item); err != nil {
				return after, err
			}
			after = e.Seq
			writeEvent(w, after, item.String())
		}
		return after, err
	})
}

// streamChanges sends an empty event whenever any incident has changed.
func (c *console) streamChanges(w http.ResponseWriter, r *http.Request) error {
	return c.stream(w, r, func(ctx context.Context, w io.Writer, after int64) (int64, error) {
		last, err := c.store.LastAudit(ctx)
		if err == nil && last != after {
			writeEvent(w, last, "")
		}
		return last, err
	})
}

// liveFrame is the frame of a page that shows many incidents. It must be made before they are read,
// so that no change falls between the page and its stream.
func (c *console) liveFrame(r *http.Request, title, section string) (frame, error) {
	last, err := c.store.LastAudit(r.Context())
	f := c.frame(r, title, section)
	f.Stream = fmt.Sprintf("/changes/stream?after=%d", last)
	return f, err
}
