package alert

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on one webhook. Alertmanager never retries a refusal, so they stand well above real use.
const (
	MaxBodyBytes = 16 << 20
	MaxAlerts    = 20_000
	// maxSkipped is how many bad alerts a batch describes. The rest are only counted.
	maxSkipped = 10
)

// ErrTooLarge marks a body past a limit, as against a malformed one.
var ErrTooLarge = errors.New("too large")

// ErrUnread marks a body that did not arrive whole, which is worth sending again.
var ErrUnread = errors.New("the body did not arrive whole")

// Batch is what one webhook carried.
type Batch struct {
	Alerts []Alert
	// Tests counts test notifications and always-firing heartbeats, which open nothing.
	Tests int
	// Bad counts alerts that could not be read, and Problems describes the first few.
	Bad      int
	Problems []string
}

// envelope is the Alertmanager format, which all three senders use.
type envelope struct {
	Status   text      `json:"status"`
	GroupKey text      `json:"groupKey"`
	Alerts   *elements `json:"alerts"`
}

// Parse reads a webhook body. It fails only if no part of the body can be used.
func (c Config) Parse(sender Sender, body io.Reader) (Batch, error) {
	raw, err := io.ReadAll(transform.NewReader(io.LimitReader(body, MaxBodyBytes+1), unicode.BOMOverride(transform.Nop)))
	switch {
	case err != nil:
		return Batch{}, fmt.Errorf("%w: %w", ErrUnread, err)
	case len(raw) > MaxBodyBytes:
		return Batch{}, ErrBodyTooLarge
	case len(bytes.TrimSpace(raw)) == 0:
		return Batch{}, errors.New("the body is empty")
	}
	var env envelope
	if err := json.Unmarshal(raw, &env); err != nil {
		return Batch{}, explain(err)
	}
	if env.Alerts == nil {
		return Batch{}, errors.New(`the body has no "alerts" list; send the sender's default payload, not a custom template`)
	}

	var batch Batch
	for i, element := range *env.Alerts {
		switch a, err := c.read(sender, env, element); {
		case err != nil:
			if batch.Bad++; batch.Bad <= maxSkipped {
				batch.Problems = append(batch.Problems, fmt.Sprintf("alert %d %v", i+1, err))
			}
		case a.isTest():
			batch.Tests++
		default:
			batch.Alerts = append(batch.Alerts, a)
		}
	}
	if batch.Bad > 0 && batch.Bad == len(*env.Alerts) {
		return Batch{}, fmt.Errorf("no alert could be read: %s", strings.Join(batch.Problems, "; "))
	}
	return batch, nil
}

// ErrBodyTooLarge is the ErrTooLarge of a body past MaxBodyBytes.
var ErrBodyTooLarge = fmt.Errorf("the body is %w: the limit is %d MiB; set max_alerts on the receiver, or group by more labels", ErrTooLarge, MaxBodyBytes>>20)

func explain(err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("the body is not valid JSON at byte %d: %w", syntax.Offset, err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf(`the body is a JSON %s, not an object with an "alerts" list`, mismatch.Value)
	}
	return err
}

// elements splits a list without reading its members, so that one bad member spoils no other, and
// stops at MaxAlerts.
type elements []json.RawMessage

func (e *elements) UnmarshalJSON(data []byte) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, err := dec.Token(); err != nil || open != json.Delim('[') {
		return errors.New(`"alerts" is not a list`)
	}
	for dec.More() {
		if len(*e) == MaxAlerts {
			return fmt.Errorf("the batch is %w: the limit is %d alerts; set max_alerts on the receiver", ErrTooLarge, MaxAlerts)
		}
		var element json.RawMessage
		if err := dec.Decode(&element); err != nil {
			return err
		}
		*e = append(*e, element)
	}
	return nil
}

// text reads a string, a number or a boolean as text, and anything else as empty.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(t))
	case '{', '[', 'n':
	default:
		*t = text(data)
	}
	return nil
}
