DO $$
BEGIN
    CREATE EXTENSION IF NOT EXISTS vector;
EXCEPTION WHEN OTHERS THEN
    RAISE EXCEPTION 'Agent 99 needs pgvector 0.8 or later: install it on the server (the package postgresql-%-pgvector, or the image pgvector/pgvector), then run CREATE EXTENSION vector in this database as a superuser. PostgreSQL said: %',
        current_setting('server_version_num')::int / 10000, SQLERRM;
END $$;

DO $$
BEGIN
    IF (SELECT string_to_array(extversion, '.')::int[] < '{0,8}' FROM pg_extension WHERE extname = 'vector') THEN
        RAISE EXCEPTION 'Agent 99 needs pgvector 0.8 or later: upgrade it on the server, then run ALTER EXTENSION vector UPDATE in this database';
    END IF;
END $$;

ALTER TABLE episode_vectors ADD bits bit(512) GENERATED ALWAYS AS (('x'::text || encode(vector, 'hex'))::bit(512)) STORED;
CREATE INDEX episode_vectors_nearest ON episode_vectors USING hnsw (bits bit_hamming_ops);

CREATE FUNCTION keep_episode_vector() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN
    INSERT INTO episode_vectors (embedder, vector) VALUES (NEW.embedder, NEW.vector) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

CREATE TRIGGER episode_vector_written AFTER INSERT OR UPDATE ON episodes
FOR EACH ROW WHEN (NEW.vector IS NOT NULL) EXECUTE FUNCTION keep_episode_vector();

-- It is a function so that its settings cost no round trip: they make the plan independent of
-- statistics, and let the index scan go on past vectors whose episodes are forgotten.
CREATE FUNCTION nearest_episodes(made_by text, target bytea, radius int, n int)
RETURNS TABLE (distance int, body text) LANGUAGE plpgsql STABLE
SET hnsw.ef_search = 100 SET hnsw.iterative_scan = strict_order
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS
$$ DECLARE
    target_bits bit(512) := ('x'::text || encode(target, 'hex'))::bit(512);
    vectors bigint[];
    reach   int;
BEGIN
    -- The n nearest vectors that still have an episode, with all that tie for last place, hold the n nearest episodes.
    WITH near AS (
        SELECT v.id, v.vector, v.bits <~> target_bits AS apart
        FROM episode_vectors v
        WHERE v.embedder = made_by
          AND (SELECT true FROM episodes e WHERE e.embedder = made_by AND e.vector = v.vector ORDER BY e.id DESC LIMIT 1)
        ORDER BY apart FETCH FIRST n ROWS WITH TIES
    )
    SELECT ARRAY(SELECT id FROM near), (
        SELECT apart FROM near, LATERAL (SELECT FROM episodes e WHERE e.embedder = made_by AND e.vector = near.vector LIMIT n) latest
        ORDER BY apart OFFSET n - 1 LIMIT 1
    ) INTO vectors, reach;

    -- HNSW leaves a few vectors unreachable, however wide its search, so a scan for anything nearer
    -- makes the answer exact. Nothing is nearer than 0, and past 50 MB (250,000 vectors) a scan is too slow.
    IF reach IS DISTINCT FROM 0 AND pg_relation_size('episode_vectors') < 50000000 THEN
        vectors := ARRAY(SELECT id FROM episode_vectors WHERE bits <~> target_bits <= least(reach, radius));
    END IF;

    RETURN QUERY
    SELECT near.apart, (SELECT e.body FROM episodes e WHERE e.id = latest.id)
    FROM unnest(vectors) candidate, LATERAL (
        SELECT v.embedder, v.vector, (v.bits <~> target_bits)::int AS apart FROM episode_vectors v WHERE v.id = candidate LIMIT 1
    ) near, LATERAL (
        SELECT e.id FROM episodes e WHERE e.embedder = made_by AND e.vector = near.vector ORDER BY e.id DESC LIMIT n
    ) latest
    WHERE near.embedder = made_by AND near.apart <= least(reach, radius)
    ORDER BY near.apart, latest.id DESC LIMIT n;
END $$;
