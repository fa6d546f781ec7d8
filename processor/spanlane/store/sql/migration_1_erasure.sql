-- Tombstones: the runs that were erased, and that nothing may store again. Not who asked, nor whose they were.
CREATE TABLE IF NOT EXISTS spanlane_store.erased (
    tenant LowCardinality(String),
    trace_id String,
    erased_at DateTime('UTC') DEFAULT now()
)
ENGINE = MergeTree ORDER BY (tenant, trace_id) SETTINGS {durable};
