-- Format 1 did not record whether a cost came from the user's price file, so its rows have null until a rebuild.
ALTER TABLE spanlane_store.runs
    ADD COLUMN IF NOT EXISTS cost_source LowCardinality(Nullable(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `steps.cost_source` Array(LowCardinality(Nullable(String))) CODEC(ZSTD(1));
