-- An online test of a skill, whose id is its run's. It is also how a test reaches the process that holds the app's
-- stream: a row is written when it is asked for, taken, answered or given up on, and the highest `state` counts.
CREATE TABLE IF NOT EXISTS spanlane_store.skill_tests (
    run_id String CODEC(ZSTD(1)),
    tenant LowCardinality(String),
    app LowCardinality(String),
    skill LowCardinality(String),
    tester String CODEC(ZSTD(1)),
    state UInt8,
    entry String CODEC(ZSTD(3)),
    batch Int64 CODEC(ZSTD(1)),
    INDEX by_batch batch TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(state)
ORDER BY (run_id, tenant)
SETTINGS {durable}, index_granularity = 256;

-- What each connected process can test. Only a store that several servers share has rows here.
CREATE TABLE IF NOT EXISTS spanlane_store.skill_testers (
    app String,
    id String,
    offer String CODEC(ZSTD(1)),
    gone Bool,
    seen DateTime64(3, 'UTC') DEFAULT now64(3)
)
ENGINE = ReplacingMergeTree(seen)
ORDER BY (app, id, gone)
TTL toDateTime(seen) + INTERVAL 1 HOUR
SETTINGS {durable};
