CREATE DATABASE IF NOT EXISTS spanlane_store;

CREATE DATABASE IF NOT EXISTS spanlane;

CREATE TABLE IF NOT EXISTS spanlane_store.format (version UInt32, applied_at DateTime('UTC'))
ENGINE = MergeTree ORDER BY version SETTINGS {durable};

-- The truth: every span and log record as it arrived, scrubbed. A batch number is its arrival time in
-- microseconds, and rises strictly within a writer. Sorting by service first halves the size on disk.
-- Only attributes get big blocks: set for the table, they make each small insert reserve about 100 MB. Their values
-- are not LowCardinality, since a query would unpack a repeated prompt for thousands of rows at once.
CREATE TABLE IF NOT EXISTS spanlane_store.records (
    tenant LowCardinality(String),
    service LowCardinality(String),
    trace_id String CODEC(ZSTD(1)),
    start Int64 CODEC(Delta, ZSTD(1)),
    span_id String CODEC(ZSTD(1)),
    fingerprint UInt32 CODEC(NONE),
    is_log Bool CODEC(ZSTD(1)),
    parent_id String CODEC(ZSTD(1)),
    name LowCardinality(String) CODEC(ZSTD(1)),
    kind UInt8 CODEC(ZSTD(1)),
    duration Int64 CODEC(T64, ZSTD(1)),
    status UInt8 CODEC(ZSTD(1)),
    message String CODEC(ZSTD(1)),
    flags UInt32 CODEC(ZSTD(1)),
    trace_state String CODEC(ZSTD(1)),
    attributes Map(LowCardinality(String), String) CODEC(ZSTD(3, 23)) SETTINGS (max_compress_block_size = 12582912),
    types LowCardinality(String) CODEC(ZSTD(1)),
    events String CODEC(ZSTD(3)),
    links String CODEC(ZSTD(1)),
    dropped_attributes UInt32 CODEC(ZSTD(1)),
    dropped_events UInt32 CODEC(ZSTD(1)),
    dropped_links UInt32 CODEC(ZSTD(1)),
    resource LowCardinality(String) CODEC(ZSTD(1)),
    scope LowCardinality(String) CODEC(ZSTD(1)),
    size UInt32 CODEC(ZSTD(1)),
    position UInt32 CODEC(Delta, ZSTD(1)),
    writer UInt64 CODEC(ZSTD(1)),
    batch Int64 CODEC(ZSTD(1)),
    normalizer UInt32 CODEC(ZSTD(1)),
    facts String CODEC(ZSTD(3)),
    INDEX by_trace trace_id TYPE bloom_filter(0.0001) GRANULARITY 1,
    INDEX by_batch batch TYPE minmax GRANULARITY 1,
    INDEX by_start start TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(batch)
PARTITION BY toYYYYMM(fromUnixTimestamp64Micro(batch, 'UTC'))
PRIMARY KEY (tenant, service, trace_id)
ORDER BY (tenant, service, trace_id, start, span_id, fingerprint)
SETTINGS {durable}, merge_selector_base = 8, min_compress_block_size = 524288, max_compress_block_size = 2097152;

-- One row is one whole generation of a run, so a generation replaces the one before at a stroke, rows that
-- have gone included. A generation built from more records always wins, whichever process wrote it and when.
CREATE TABLE IF NOT EXISTS spanlane_store.runs (
    id String CODEC(ZSTD(1)),
    tenant LowCardinality(String),
    generation UInt64 CODEC(ZSTD(1)),
    received_at DateTime64(6, 'UTC') CODEC(ZSTD(1)),
    assembled_at DateTime64(6, 'UTC') CODEC(ZSTD(1)),
    app LowCardinality(String),
    environment LowCardinality(Nullable(String)),
    name String CODEC(ZSTD(1)),
    session_id Nullable(String) CODEC(ZSTD(1)),
    user_id Nullable(String) CODEC(ZSTD(1)),
    status LowCardinality(String),
    started_at DateTime64(6, 'UTC') CODEC(ZSTD(1)),
    duration_ms Float64 CODEC(ZSTD(1)),
    span_count UInt32 CODEC(ZSTD(1)),
    agents Array(LowCardinality(String)) CODEC(ZSTD(1)),
    models Array(LowCardinality(String)) CODEC(ZSTD(1)),
    tools Array(LowCardinality(String)) CODEC(ZSTD(1)),
    llm_calls UInt32 CODEC(ZSTD(1)),
    tool_calls UInt32 CODEC(ZSTD(1)),
    input_tokens Nullable(Int64) CODEC(ZSTD(1)),
    output_tokens Nullable(Int64) CODEC(ZSTD(1)),
    cached_input_tokens Nullable(Int64) CODEC(ZSTD(1)),
    cost_usd Nullable(Float64) CODEC(ZSTD(1)),
    input_summary Nullable(String) CODEC(ZSTD(3)),
    output_summary Nullable(String) CODEC(ZSTD(1)),
    error Nullable(String) CODEC(ZSTD(1)),
    findings Nested(kind LowCardinality(String), span_id String, message String) CODEC(ZSTD(1)),
    -- A step's id and then its parent's, which takes little room so soon after the parent's own.
    steps Nested(
        ids String,
        kind LowCardinality(String),
        name LowCardinality(String),
        agent LowCardinality(Nullable(String)),
        agent_run Nullable(UInt32),
        model LowCardinality(Nullable(String)),
        tool LowCardinality(Nullable(String)),
        called_agent LowCardinality(Nullable(String)),
        status LowCardinality(String),
        duration_ms Float64,
        input_tokens Nullable(Int64),
        output_tokens Nullable(Int64),
        cached_input_tokens Nullable(Int64),
        cost_usd Nullable(Float64),
        error Nullable(String)
    ) CODEC(ZSTD(1)),
    `steps.started_at` Array(DateTime64(6, 'UTC')) CODEC(Delta(8), ZSTD(1)),
    agent_runs Nested(
        `index` UInt32,
        agent LowCardinality(String),
        span_id String,
        parent Nullable(UInt32),
        parent_agent LowCardinality(Nullable(String)),
        depth UInt32,
        called_by Nullable(String),
        status LowCardinality(String),
        started_at DateTime64(6, 'UTC'),
        duration_ms Float64,
        parallel_with Array(LowCardinality(String))
    ) CODEC(ZSTD(1)),
    -- An id that is just `debug_type:span_id`, as most are, is left empty.
    events Nested(
        id String,
        debug_type LowCardinality(String),
        agent LowCardinality(Nullable(String)),
        span_id String,
        inferred Bool,
        data String
    ) CODEC(ZSTD(3)),
    `events.time` Array(DateTime64(6, 'UTC')) CODEC(Delta(8), ZSTD(1))
)
ENGINE = ReplacingMergeTree(generation)
ORDER BY (id, tenant)
SETTINGS {durable}, index_granularity = 1024, merge_selector_base = 8;

-- Cursors. A writer numbers no batch above its lease, and the runs of its batches up to `assembled` are stored.
CREATE TABLE IF NOT EXISTS spanlane_store.writers (
    writer UInt64,
    lease SimpleAggregateFunction(max, Int64),
    assembled SimpleAggregateFunction(max, Int64),
    seen SimpleAggregateFunction(max, Int64)
)
ENGINE = AggregatingMergeTree ORDER BY writer SETTINGS {durable};
