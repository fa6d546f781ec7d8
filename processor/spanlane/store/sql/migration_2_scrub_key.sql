-- The key of the scrubber's marks: one row, which no view shows. Inserts carry one deduplication token, so of several
-- processes that start at once, only the first adds its key.
CREATE TABLE IF NOT EXISTS spanlane_store.scrub_key (
    key String
)
ENGINE = MergeTree ORDER BY key SETTINGS {durable}, non_replicated_deduplication_window = 10;
ALTER TABLE spanlane_store.scrub_key MODIFY SETTING replicated_deduplication_window = 10;
