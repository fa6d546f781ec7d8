-- Who gave a piece of feedback. Both are null for an evaluation result, and for the feedback of format 1.
ALTER TABLE spanlane_store.scores
    ADD COLUMN IF NOT EXISTS author LowCardinality(Nullable(String)),
    ADD COLUMN IF NOT EXISTS author_id LowCardinality(Nullable(String));
