package store

import (
	"context"
	"time"
)

// SaveSession keeps a session for lifetime, and drops those that have expired.
func (s *Store) SaveSession(ctx context.Context, digest, body string, lifetime time.Duration) error {
	if err := s.exec(ctx, `DELETE FROM sessions WHERE expires_at <= `+s.dialect.now); err != nil {
		return err
	}
	return s.exec(ctx, `INSERT INTO sessions (digest, body, expires_at) VALUES ($1, $2, `+s.dialect.now+` + $3)`,
		digest, body, lifetime.Milliseconds())
}

// Session returns a session's body, which is empty if it has ended or never was.
func (s *Store) Session(ctx context.Context, digest string) (string, error) {
	return scalar[string](ctx, s.queries, `SELECT body FROM sessions WHERE digest = $1 AND expires_at > `+s.dialect.now, digest)
}

// DeleteSession ends a session.
func (s *Store) DeleteSession(ctx context.Context, digest string) error {
	return s.exec(ctx, `DELETE FROM sessions WHERE digest = $1`, digest)
}
