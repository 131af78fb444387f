-- id is the incident's. A forgotten episode keeps its row, with no body, so that it is not saved again.
-- embedder is '' while the vector is still to be made, and NULL for an episode that is never recalled.
CREATE TABLE episodes (
    id       BIGINT PRIMARY KEY,
    revision BIGINT NOT NULL,
    embedder TEXT,
    vector   {bytes},
    body     TEXT
);
CREATE INDEX episodes_by_vector ON episodes (embedder, vector, id);

-- Each distinct vector once, kept by a trigger. Recall searches these, so a fault that recurs a
-- thousand times costs one index entry. Rows are only ever added.
CREATE TABLE episode_vectors (
    id       {serial},
    embedder TEXT NOT NULL,
    vector   {bytes} NOT NULL,
    UNIQUE (embedder, vector)
);
