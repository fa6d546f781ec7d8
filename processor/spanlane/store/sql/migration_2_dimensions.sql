-- What runs are grouped by. The rows of format 1 have none of it until the background refresh derives them again.
ALTER TABLE spanlane_store.runs
    ADD COLUMN IF NOT EXISTS release LowCardinality(Nullable(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS tags Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS metadata Map(LowCardinality(String), String) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS path Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS prompts Map(LowCardinality(String), String) CODEC(ZSTD(1));
