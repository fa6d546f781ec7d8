-- A row for each version of a skill, as JSON. Rows are inserted with `ref` as their deduplication token, so that of
-- two registrations that race, ClickHouse keeps the first. `claim` tells each of them whether the row is its own.
CREATE TABLE IF NOT EXISTS spanlane_store.skills (
    ref String,
    skill String CODEC(ZSTD(3)),
    claim String
)
ENGINE = MergeTree ORDER BY ref SETTINGS {durable}, index_granularity = 256;

ALTER TABLE spanlane_store.skills
MODIFY SETTING non_replicated_deduplication_window = 10000, replicated_deduplication_window = 10000;
