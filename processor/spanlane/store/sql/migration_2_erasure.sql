-- Marks of the users and sessions that were erased lately, by which late spans of their runs are recognized.
-- A mark is a salted hash of the id. An empty app stands for all apps, and `erased_at` is in microseconds.
CREATE TABLE IF NOT EXISTS spanlane_store.erased_subjects (
    mark String,
    app String,
    erased_at Int64,
    salt String
)
ENGINE = MergeTree ORDER BY (mark, app, erased_at)
TTL toDateTime(intDiv(erased_at, 1000000), 'UTC') + INTERVAL 30 DAY SETTINGS {durable};

-- Set if an app erased its own records among those that came with no tenant, before their trace's root arrived.
ALTER TABLE spanlane_store.erased ADD COLUMN IF NOT EXISTS spares_others Bool;
