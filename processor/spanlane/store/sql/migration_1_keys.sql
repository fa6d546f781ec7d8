-- A key is random and long, so one round of SHA-256 is all the hashing that it needs. Revoking adds a row.
CREATE TABLE IF NOT EXISTS spanlane_store.keys (
    id String,
    hash String,
    role String,
    all_apps Bool,
    apps Array(String),
    name String,
    created_at Int64,
    revoked_at Int64
)
ENGINE = ReplacingMergeTree(revoked_at) ORDER BY id SETTINGS {durable};
