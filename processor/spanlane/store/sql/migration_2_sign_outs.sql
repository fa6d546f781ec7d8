-- The sign-ins that were ended before their time. A row is needed only until its cookie would have lapsed anyway.
CREATE TABLE IF NOT EXISTS spanlane_store.sign_outs (
    session_id String,
    lapses_at DateTime('UTC')
)
ENGINE = ReplacingMergeTree ORDER BY session_id TTL lapses_at + INTERVAL 1 DAY SETTINGS {durable};
