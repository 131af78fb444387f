CREATE TRIGGER episode_vector_inserted AFTER INSERT ON episodes WHEN NEW.vector IS NOT NULL
BEGIN INSERT INTO episode_vectors (embedder, vector) VALUES (NEW.embedder, NEW.vector) ON CONFLICT DO NOTHING; END;

CREATE TRIGGER episode_vector_updated AFTER UPDATE ON episodes WHEN NEW.vector IS NOT NULL
BEGIN INSERT INTO episode_vectors (embedder, vector) VALUES (NEW.embedder, NEW.vector) ON CONFLICT DO NOTHING; END;
