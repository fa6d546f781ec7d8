ALTER TABLE spanlane_store.runs ADD COLUMN IF NOT EXISTS hooks Map(LowCardinality(String), UInt32) CODEC(ZSTD(1));

-- What handlers were given and gave back, as JSON. Empty where there is none.
CREATE TABLE IF NOT EXISTS spanlane_store.snapshots (
    run_id String CODEC(ZSTD(1)),
    tenant LowCardinality(String),
    span_id String CODEC(ZSTD(1)),
    before String CODEC(ZSTD(3)),
    after String CODEC(ZSTD(3)),
    batch Int64 CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(batch)
ORDER BY (run_id, tenant, span_id)
SETTINGS {durable}, index_granularity = 128;

-- Each handler step that counts against its run's limits. It outlives the step's snapshots.
CREATE TABLE IF NOT EXISTS spanlane_store.captured (
    run_id String CODEC(ZSTD(1)),
    tenant LowCardinality(String),
    span_id String CODEC(ZSTD(1)),
    app LowCardinality(String),
    marker Bool,
    bytes UInt64 CODEC(ZSTD(1)),
    batch Int64 CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(batch)
ORDER BY (run_id, tenant, span_id)
SETTINGS {durable};

-- A row for each rule, skip and known handler, so that processes that change different ones lose nothing.
-- `item` is JSON, and empty once it is removed.
CREATE TABLE IF NOT EXISTS spanlane_store.capture_items (
    app String,
    key String,
    item String,
    version Int64
)
ENGINE = ReplacingMergeTree(version) ORDER BY (app, key) SETTINGS {durable};
