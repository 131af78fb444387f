// Package webhook announces incidents to other tools in signed HTTP requests.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/secret"
)

const (
	timeout       = 10 * time.Second
	minSecretSize = 16
	maxRetryAfter = time.Hour
)

// Config is one entry of outgoing_webhooks.
type Config struct {
	// Name tells this receiver from the others in the outbox and the logs.
	Name string `yaml:"name"`
	// URL is a credential because many receivers put a token in it.
	URL    secret.Value `yaml:"url"`
	Secret secret.Value `yaml:"secret"`
}

// Validate reports the first mistake in c.
func (c Config) Validate() error {
	if c.Name == "" {
		return errors.New("outgoing_webhooks: an entry has no name; give each a short one, such as pager")
	}
	if u, err := url.Parse(string(c.URL)); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return fmt.Errorf("outgoing_webhooks: the url of %q must start with https:// or http:// and name a host", c.Name)
	}
	if len(c.Secret) < minSecretSize {
		return fmt.Errorf("outgoing_webhooks: the secret of %q must have at least %d characters; make one with `openssl rand -hex 32`",
			c.Name, minSecretSize)
	}
	return nil
}

// Webhook is a notifier that sends one request for each milestone of an incident, at least once.
type Webhook struct {
	config Config
	client *http.Client
}

// New returns a notifier for one receiver.
func New(c Config) (*Webhook, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	return &Webhook{config: c, client: &http.Client{
		Timeout: timeout,
		// A redirect would take the incident to a host that the operator never named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Name implements notify.Notifier.
func (w *Webhook) Name() string { return "webhook:" + w.config.Name }

// Announce implements notify.Notifier. A delivery in doubt is sent again under the same id.
func (w *Webhook) Announce(ctx context.Context, a notify.Announcement) (string, error) {
	event, mark := a.NextEvent(a.Receipt)
	if event == nil {
		return mark, nil
	}
	if err := w.send(ctx, event); err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // The URL must stay out of the logs.
		}
		return "", fmt.Errorf("outgoing webhook %q: %w", w.config.Name, err)
	}
	return mark, nil
}

func (w *Webhook) send(ctx context.Context, event *notify.Event) error {
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, string(w.config.URL), bytes.NewReader(body))
	if err != nil {
		return err
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, []byte(w.config.Secret))
	mac.Write([]byte(now + "."))
	mac.Write(body)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "agent99")
	req.Header.Set("X-Agent99-Event", event.Name)
	req.Header.Set("X-Agent99-Delivery", event.ID)
	req.Header.Set("X-Agent99-Timestamp", now)
	req.Header.Set("X-Agent99-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))

	resp, err := w.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 4<<10) // Reading a short body keeps the connection.
	return judge(resp)
}

// judge says whether a delivery arrived, and if not, whether to try again.
func judge(resp *http.Response) error {
	code := resp.StatusCode
	switch {
	case code/100 == 2:
		return nil
	case code/100 == 3:
		return fmt.Errorf("%w: HTTP %d, and redirects are not followed; set url to the final address", notify.ErrRefused, code)
	case code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests:
		return fmt.Errorf("%w: HTTP %d; check url and secret", notify.ErrRefused, code)
	}
	if seconds, err := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32); err == nil && seconds > 0 {
		return &notify.RetryAfter{Wait: min(time.Duration(seconds)*time.Second, maxRetryAfter)}
	}
	return fmt.Errorf("the receiver answered HTTP %d", code)
}
