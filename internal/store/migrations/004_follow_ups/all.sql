-- A follow-up's row is written when it is asked. draft is its answer so far, and NULL once body holds
-- the whole. task is the kind of task that still has to answer or deliver it.
ALTER TABLE exchanges ADD draft TEXT;
ALTER TABLE exchanges ADD task TEXT;
CREATE INDEX exchanges_waiting ON exchanges (incident_id, task, id) WHERE task IS NOT NULL;
