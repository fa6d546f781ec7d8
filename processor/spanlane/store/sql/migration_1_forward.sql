-- Forwarding's cursors: a writer's batches up to `sent` have been passed on to a target, which is the hash of an
-- endpoint's URL. A writer that was started without that target has no row, and so owes it nothing.
CREATE TABLE IF NOT EXISTS spanlane_store.forwarding (
    target UInt64,
    writer UInt64,
    sent SimpleAggregateFunction(max, Int64),
    seen SimpleAggregateFunction(max, Int64)
)
ENGINE = AggregatingMergeTree ORDER BY (target, writer) SETTINGS {durable};

-- Which runs Langfuse has taken. A receipt is one hash of the endpoint, project, tenant and run: nothing to erase.
CREATE TABLE IF NOT EXISTS spanlane_store.receipts (receipt UInt64)
ENGINE = ReplacingMergeTree ORDER BY receipt SETTINGS {durable};
