ALTER TABLE spanlane_store.runs
    ADD COLUMN IF NOT EXISTS `steps.skill` Array(LowCardinality(Nullable(String))) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `steps.skill_outcome` Array(LowCardinality(Nullable(String))) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS skill_calls Nested(
        span_id String,
        skill LowCardinality(String),
        version LowCardinality(String),
        outcome LowCardinality(String),
        agent LowCardinality(Nullable(String)),
        started_at DateTime64(6, 'UTC'),
        duration_ms Float64,
        `recursive` Bool,
        input_tokens Nullable(Int64),
        output_tokens Nullable(Int64),
        cost_usd Nullable(Float64)
    ) CODEC(ZSTD(1));
