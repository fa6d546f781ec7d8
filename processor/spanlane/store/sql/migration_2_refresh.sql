-- Which code and mapping derived a row: see `store/staleness.py`. Format 1 didn't say, so its rows have 0.
ALTER TABLE spanlane_store.runs ADD COLUMN IF NOT EXISTS derivation UInt32 CODEC(ZSTD(1));

-- The facts of records that another normalizer stored, made again. They lie beside the records, which are written
-- only once, so nothing that counts, forwards or expires records can notice. `batch` is one of the run's.
CREATE TABLE IF NOT EXISTS spanlane_store.refreshed_facts (
    trace_id String CODEC(ZSTD(1)),
    tenant LowCardinality(String),
    service LowCardinality(String),
    start Int64 CODEC(Delta, ZSTD(1)),
    span_id String CODEC(ZSTD(1)),
    fingerprint UInt32 CODEC(NONE),
    is_log Bool CODEC(ZSTD(1)),
    batch Int64 CODEC(ZSTD(1)),
    normalizer UInt32 CODEC(ZSTD(1)),
    facts String CODEC(ZSTD(3))
)
ENGINE = ReplacingMergeTree
PRIMARY KEY trace_id
ORDER BY (trace_id, tenant, service, start, span_id, fingerprint)
SETTINGS {durable}, index_granularity = 1024, merge_selector_base = 8;

-- The processes that share a store, of which the one that started last refreshes stale runs.
CREATE TABLE IF NOT EXISTS spanlane_store.refreshers (
    process UInt64,
    started Int64,
    seen DateTime('UTC') DEFAULT now()
)
ENGINE = ReplacingMergeTree(seen) ORDER BY process TTL seen + INTERVAL 1 HOUR SETTINGS {durable};
