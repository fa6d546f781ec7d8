-- The pieces of a run's long values, each stored once: see `store/pieces.py`. An id is a hash of its text. Granules are
-- small in bytes, because a piece may be a whole screenshot.
CREATE TABLE IF NOT EXISTS spanlane_store.pieces (
    trace_id String CODEC(ZSTD(1)),
    tenant LowCardinality(String),
    id UInt64 CODEC(NONE),
    batch Int64 CODEC(ZSTD(1)),
    text String CODEC(ZSTD(3)),
    INDEX by_batch batch TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(batch)
PARTITION BY toYYYYMM(fromUnixTimestamp64Micro(batch, 'UTC'))
ORDER BY (trace_id, id, tenant)
SETTINGS {durable}, index_granularity = 512, index_granularity_bytes = 2097152, merge_selector_base = 8,
    min_compress_block_size = 524288, max_compress_block_size = 2097152;

-- A value that is stored as pieces is left empty. These list the ids for each of a record's attributes, and for each
-- attribute of each of its events. They may stop short of the last ones, and are empty if nothing is cut.
ALTER TABLE spanlane_store.records
    ADD COLUMN IF NOT EXISTS attribute_pieces Array(Array(UInt64)) CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS event_pieces Array(Array(Array(UInt64))) CODEC(ZSTD(3));
