// Package secret keeps credentials out of logs, and masks the ones found in telemetry.
package secret

import "log/slog"

const hidden = "[masked]"

// Value is a credential. It prints, logs and encodes masked; convert it to string to use it.
type Value string

func (Value) String() string { return hidden }

// GoString masks the value under %#v.
func (Value) GoString() string { return hidden }

// LogValue masks the value in logs.
func (Value) LogValue() slog.Value { return slog.StringValue(hidden) }

// MarshalText masks the value in JSON and YAML.
func (Value) MarshalText() ([]byte, error) { return []byte(hidden), nil }
