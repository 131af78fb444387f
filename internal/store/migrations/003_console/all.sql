-- A browser's session. The digest is of its cookie, so that reading this table signs nobody in.
CREATE TABLE sessions (
    digest     TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    body       TEXT NOT NULL
);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);

-- Like incidents_listed, these give a filtered page in its order without reading a row that is not on it.
DROP INDEX incidents_by_state;
CREATE INDEX incidents_by_state ON incidents (state, needs_person, id, severity, closed_at, search);
CREATE INDEX incidents_open ON incidents (needs_person, id) WHERE closed_at IS NULL;

CREATE INDEX audit_by_people ON audit (id) WHERE actor <> '';
