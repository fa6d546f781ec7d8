-- A run's problems, and in the same order, where each first shows in it. The rows of format 1 have none until the
-- background refresh derives them again.
ALTER TABLE spanlane_store.runs
    ADD COLUMN IF NOT EXISTS problems Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `occurrences.id` Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `occurrences.kind` Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `occurrences.span_id` Array(String) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `occurrences.place` Array(String) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `occurrences.type` Array(String) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `occurrences.title` Array(String) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `occurrences.message` Array(String) CODEC(ZSTD(1));
