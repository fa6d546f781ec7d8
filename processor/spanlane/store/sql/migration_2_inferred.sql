-- Whether a step's failure was inferred from its result.
ALTER TABLE spanlane_store.runs
    ADD COLUMN IF NOT EXISTS `steps.error_inferred` Array(Bool) CODEC(ZSTD(1));
