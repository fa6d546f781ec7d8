-- Both are null unless the run is a rerun of another.
ALTER TABLE spanlane_store.runs
    ADD COLUMN IF NOT EXISTS rerun_of Nullable(String) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS rerun_id Nullable(String) CODEC(ZSTD(1));
