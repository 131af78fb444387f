package slack

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/agent99/agent99/internal/notify"
)

// lane keeps the calls of one API method under Slack's rate limit for it.
type lane struct {
	limiter *rate.Limiter
	// closedUntil is the end of the last Retry-After, which binds every incident, not just the one that got it.
	closedUntil atomic.Pointer[time.Time]
}

// Slack allows a channel about one post a second, and short bursts.
func postLane() *lane { return &lane{limiter: rate.NewLimiter(1, 3)} }

// Tier 3 methods allow 50 calls a minute.
func tier3Lane() *lane { return &lane{limiter: rate.NewLimiter(40.0/60, 10)} }

// turn says whether a call waits behind others.
type turn int

const (
	inTurn turn = iota
	// urgent is for a person who is waiting. The call goes at once, and later ones make up for it.
	urgent
)

func (l *lane) do(ctx context.Context, t turn, step string, call func() error) error {
	if t == urgent {
		l.limiter.Reserve()
	} else if err := l.limiter.Wait(ctx); err != nil {
		return fmt.Errorf("%s: %w", step, err)
	}
	if until := l.closedUntil.Load(); until != nil && time.Until(*until) > 0 {
		return fmt.Errorf("%s: %w", step, &notify.RetryAfter{Wait: time.Until(*until)})
	}
	err := explain(step, call())
	if later, ok := errors.AsType[*notify.RetryAfter](err); ok {
		l.closedUntil.Store(new(time.Now().Add(later.Wait)))
	}
	return err
}

// backoff is how long to wait after the given number of failures in a row, the last of which was err.
func backoff(failures int, err error) time.Duration {
	if later, ok := errors.AsType[*notify.RetryAfter](err); ok {
		return later.Wait
	}
	return 500 * time.Millisecond << min(failures-1, 6)
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// persist repeats a call that is safe to repeat, for about five minutes. It serves the listener,
// whose calls do not go through the outbox.
func persist(ctx context.Context, call func() error) error {
	const attempts = 15
	for n := 1; ; n++ {
		err := call()
		if err == nil || n == attempts || errors.Is(err, notify.ErrRefused) || !sleep(ctx, backoff(n, err)) {
			return err
		}
	}
}
