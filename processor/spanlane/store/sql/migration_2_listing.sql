-- The defaults work out, for the rows of format 1, what assembly now stores. A skill call's count can't be worked out
-- from its row, so it is null there until the run is derived again.
ALTER TABLE spanlane_store.runs
    ADD COLUMN IF NOT EXISTS has_ai_step Bool DEFAULT
        arrayExists(kind -> kind != 'step', `steps.kind`) OR arrayExists(type -> type != 'error', `events.debug_type`)
        OR notEmpty(`skill_calls.skill`) OR input_tokens IS NOT NULL OR output_tokens IS NOT NULL CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS unpriced_calls UInt32 DEFAULT arrayCount(
        (input, output, cost) -> cost IS NULL AND (ifNull(input, 0) > 0 OR ifNull(output, 0) > 0),
        `steps.input_tokens`, `steps.output_tokens`, `steps.cost_usd`
    ) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `skill_calls.unpriced_calls` Array(Nullable(UInt32)) CODEC(ZSTD(1));
