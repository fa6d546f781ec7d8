-- The versions of skills that running apps refer to. An app repeats what it says, and a row counts only while it is fresh.
CREATE TABLE IF NOT EXISTS spanlane_store.skill_declarations (
    skill String,
    version String,
    app String,
    environment String,
    lapses_at DateTime('UTC')
)
ENGINE = ReplacingMergeTree(lapses_at)
ORDER BY (skill, version, app, environment)
TTL lapses_at + INTERVAL 1 HOUR
SETTINGS {durable};
