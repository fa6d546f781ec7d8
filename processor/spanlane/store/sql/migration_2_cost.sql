-- Format 1 did not record whether a cost came from the user's price file, so until a refresh its rows tell only which
-- costs are unknown.
ALTER TABLE spanlane_store.runs
    ADD COLUMN IF NOT EXISTS cost_source LowCardinality(Nullable(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `steps.cost_source` Array(LowCardinality(Nullable(String))) DEFAULT arrayMap(
        (input, output, cost) -> if(cost IS NULL AND (ifNull(input, 0) > 0 OR ifNull(output, 0) > 0), 'unknown', NULL),
        `steps.input_tokens`, `steps.output_tokens`, `steps.cost_usd`
    ) CODEC(ZSTD(1));
