-- A browser's session. The digest is of its cookie, so that reading this table signs nobody in.
CREATE TABLE sessions (
    digest     TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    body       TEXT NOT NULL
);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);
