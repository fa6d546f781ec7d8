-- Evaluation results, derived from records, and feedback, which is stored only here. `batch` is that of one of the
-- run's records, so that a score expires with its run. `loose` is the fingerprint of a record that named no trace.
CREATE TABLE IF NOT EXISTS spanlane_store.scores (
    run_id String CODEC(ZSTD(1)),
    tenant LowCardinality(String),
    source LowCardinality(String),
    id String CODEC(ZSTD(1)),
    name LowCardinality(String),
    value Nullable(Float64) CODEC(ZSTD(1)),
    label LowCardinality(Nullable(String)),
    explanation Nullable(String) CODEC(ZSTD(3)),
    error LowCardinality(Nullable(String)),
    span_id Nullable(String) CODEC(ZSTD(1)),
    response_id Nullable(String) CODEC(ZSTD(1)),
    time DateTime64(6, 'UTC') CODEC(ZSTD(1)),
    loose Nullable(UInt32) CODEC(ZSTD(1)),
    batch Int64 CODEC(ZSTD(1)),
    stored Int64 CODEC(ZSTD(1)),
    INDEX by_stored stored TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(stored)
ORDER BY (run_id, tenant, source, id)
SETTINGS {durable}, index_granularity = 1024;
