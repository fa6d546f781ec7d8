-- What a person last decided about a problem. `changed_by` is the id of their key. No row holds a run's text.
CREATE TABLE IF NOT EXISTS spanlane_store.problem_states (
    id String,
    app String,
    state String,
    changed_at DateTime64(6, 'UTC'),
    changed_by String
)
ENGINE = ReplacingMergeTree(changed_at) ORDER BY id SETTINGS {durable};

-- The numbered turns at posting to the webhook: see `features/problems/turns.py`. Times are in microseconds.
CREATE TABLE IF NOT EXISTS spanlane_store.problem_notices (
    number UInt64,
    stage String,
    process UInt64,
    time Int64,
    next_turn_at Int64,
    notices Array(String)
)
ENGINE = MergeTree ORDER BY (number, stage) SETTINGS {durable}, non_replicated_deduplication_window = 100;
ALTER TABLE spanlane_store.problem_notices MODIFY SETTING replicated_deduplication_window = 100;
