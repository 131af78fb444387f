-- Times are Unix milliseconds. Columns named summary, body, brief and data hold JSON.

CREATE TABLE constants (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- The columns before summary repeat parts of it, to filter and count by.
CREATE TABLE incidents (
    id           {serial},
    state        TEXT NOT NULL,
    needs_person BOOLEAN NOT NULL,
    severity     TEXT NOT NULL,
    own          BOOLEAN NOT NULL,
    opened_at    BIGINT NOT NULL,
    closed_at    BIGINT,
    outcome      TEXT NOT NULL,
    briefed      BOOLEAN NOT NULL,
    mttr         BIGINT,
    lead_right   BOOLEAN,
    last_event   BIGINT NOT NULL,
    search       TEXT NOT NULL,
    summary      TEXT NOT NULL,
    body         TEXT NOT NULL,
    brief        TEXT
);
CREATE INDEX incidents_listed ON incidents (needs_person, id, state, severity, closed_at, search);
CREATE INDEX incidents_by_state ON incidents (state, id);
CREATE INDEX incidents_by_time ON incidents (opened_at, state, outcome, briefed, mttr, lead_right);

CREATE TABLE alerts (
    id          {serial},
    incident_id BIGINT NOT NULL,
    identity    TEXT NOT NULL,
    symptom     TEXT NOT NULL,
    firing      BOOLEAN NOT NULL,
    body        TEXT NOT NULL
);
CREATE INDEX alerts_by_identity ON alerts (identity, id);
CREATE INDEX alerts_by_incident ON alerts (incident_id, id);

-- When alerts on a service, or from a sender's group, started in each recent incident.
CREATE TABLE anchors (
    environment TEXT NOT NULL,
    name        TEXT NOT NULL,
    incident_id BIGINT NOT NULL,
    first_start BIGINT NOT NULL,
    last_start  BIGINT NOT NULL,
    touched_at  BIGINT NOT NULL,
    PRIMARY KEY (environment, name, incident_id)
);

CREATE TABLE audit (
    id          {serial},
    incident_id BIGINT NOT NULL,
    seq         BIGINT NOT NULL,
    at          BIGINT NOT NULL,
    kind        TEXT NOT NULL,
    actor       TEXT NOT NULL,
    text        TEXT NOT NULL,
    UNIQUE (incident_id, seq)
);

-- The primary key is why the first decision wins.
CREATE TABLE decisions (
    proposal_hash TEXT PRIMARY KEY,
    incident_id   BIGINT NOT NULL,
    body          TEXT NOT NULL
);

CREATE TABLE remediations (
    proposal_hash TEXT PRIMARY KEY,
    incident_id   BIGINT NOT NULL,
    target        TEXT NOT NULL,
    started_at    BIGINT NOT NULL,
    finished_at   BIGINT
);
CREATE UNIQUE INDEX one_remediation_per_target ON remediations (target) WHERE finished_at IS NULL;
CREATE INDEX remediations_by_target ON remediations (target, started_at);
CREATE INDEX remediations_by_time ON remediations (started_at);

-- The outbox: every wait and every effect. While a task runs, due_at is set only if it is wanted again.
CREATE TABLE tasks (
    incident_id BIGINT NOT NULL,
    kind        TEXT NOT NULL,
    priority    INTEGER NOT NULL,
    due_at      BIGINT,
    failures    INTEGER NOT NULL DEFAULT 0,
    error       TEXT NOT NULL DEFAULT '',
    owner       TEXT,
    run         TEXT NOT NULL DEFAULT '',
    lease       TEXT NOT NULL DEFAULT '',
    leased_at   BIGINT,
    interruptions INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (incident_id, kind)
);
CREATE INDEX tasks_waiting ON tasks (kind, priority, due_at) WHERE owner IS NULL;
CREATE INDEX tasks_running ON tasks (owner) WHERE owner IS NOT NULL;

CREATE TABLE receipts (
    incident_id BIGINT NOT NULL,
    kind        TEXT NOT NULL,
    receipt     TEXT NOT NULL,
    PRIMARY KEY (incident_id, kind)
);

CREATE TABLE replicas (
    name    TEXT PRIMARY KEY,
    seen_at BIGINT NOT NULL
);

CREATE TABLE telemetry (
    incident_id BIGINT PRIMARY KEY,
    stored_at   BIGINT NOT NULL,
    compressed  {bytes} NOT NULL
);
CREATE INDEX telemetry_by_time ON telemetry (stored_at);

CREATE TABLE changes (
    at          BIGINT NOT NULL,
    identity    TEXT NOT NULL,
    body        TEXT NOT NULL,
    PRIMARY KEY (at, identity)
);

CREATE TABLE exchanges (
    id          {serial},
    incident_id BIGINT NOT NULL,
    identity    TEXT NOT NULL,
    body        TEXT NOT NULL,
    UNIQUE (incident_id, identity)
);

CREATE TABLE token_spend (
    day    TEXT PRIMARY KEY,
    tokens BIGINT NOT NULL
);

CREATE TABLE rejected_webhooks (
    sender  TEXT NOT NULL,
    reason  TEXT NOT NULL,
    total   BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    detail  TEXT NOT NULL,
    PRIMARY KEY (sender, reason)
);
