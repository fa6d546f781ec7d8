-- A trace that apps share has several stored rows, of which the views show the `whole` one.
-- A trace of which only log records have arrived has a row with no spans, and is not a run yet.
-- Of the views of runs and their parts, only all_runs and all_steps have reruns.
CREATE OR REPLACE VIEW spanlane.all_runs DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT
    id AS run_id, id, app, environment, name, session_id, user_id,
    {status} AS status,
    started_at, duration_ms, span_count, agents, models, tools, llm_calls, tool_calls,
    input_tokens, output_tokens, cached_input_tokens, cost_usd, input_summary, output_summary, error,
    CAST(arrayZip(`findings.kind`, `findings.span_id`, `findings.message`),
        'Array(Tuple(kind String, span_id String, message String))') AS findings,
    CAST(r.hooks, 'Map(String, UInt32)') AS hooks, received_at, assembled_at,
    r.root_tenant AS tenant, unpriced_calls, has_ai_step, cost_source,
    CAST(r.release, 'Nullable(String)') AS release, CAST(r.tags, 'Array(String)') AS tags,
    CAST(r.metadata, 'Map(String, String)') AS metadata, CAST(r.path, 'Array(String)') AS path,
    CAST(r.prompts, 'Map(String, String)') AS prompts, CAST(r.problems, 'Array(String)') AS problems,
    rerun_of
FROM spanlane_store.runs AS r FINAL
WHERE r.whole AND span_count > 0;

CREATE OR REPLACE VIEW spanlane.runs DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT * EXCEPT rerun_of FROM spanlane.all_runs WHERE has_ai_step AND rerun_of IS NULL;

CREATE OR REPLACE VIEW spanlane.all_steps DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT
    r.id AS run_id, substring(s.ids, 1, 16) AS span_id, nullIf(substring(s.ids, 17), '') AS parent_span_id,
    s.kind AS kind, s.name AS name,
    s.agent AS agent, s.agent_run AS agent_run, s.model AS model, s.tool AS tool, s.called_agent AS called_agent,
    s.status AS status, s.started_at AS started_at,
    addMicroseconds(s.started_at, toInt64(round(s.duration_ms * 1000))) AS ended_at, s.duration_ms AS duration_ms,
    s.input_tokens AS input_tokens, s.output_tokens AS output_tokens, s.cached_input_tokens AS cached_input_tokens,
    s.cost_usd AS cost_usd, s.error AS error, s.skill AS skill, s.skill_outcome AS skill_outcome,
    r.app AS app, r.environment AS environment, r.session_id AS session_id, r.user_id AS user_id,
    r.started_at AS run_started_at, r.root_tenant AS tenant,
    toUInt32(ifNull(s.cost_source, '') = 'unknown') AS unpriced_calls,
    r.has_ai_step AS has_ai_step, s.cost_source AS cost_source, s.error_inferred AS error_inferred,
    r.release AS release, r.rerun_of AS rerun_of
FROM spanlane_store.runs AS r FINAL
ARRAY JOIN steps AS s
WHERE r.whole;

CREATE OR REPLACE VIEW spanlane.steps DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT * EXCEPT (has_ai_step, rerun_of) FROM spanlane.all_steps WHERE has_ai_step AND rerun_of IS NULL;

CREATE OR REPLACE VIEW spanlane.agent_runs DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT
    r.id AS run_id, a.`index` AS agent_run, a.agent AS agent, a.span_id AS span_id, a.parent AS parent_run,
    a.parent_agent AS parent_agent, a.depth AS depth, a.called_by AS called_by, a.status AS status,
    a.started_at AS started_at, addMicroseconds(a.started_at, toInt64(round(a.duration_ms * 1000))) AS ended_at,
    a.duration_ms AS duration_ms, a.parallel_with AS parallel_with,
    r.app AS app, r.environment AS environment, r.started_at AS run_started_at, r.root_tenant AS tenant,
    r.release AS release
FROM spanlane_store.runs AS r FINAL
ARRAY JOIN agent_runs AS a
WHERE r.whole AND r.rerun_of IS NULL;

CREATE OR REPLACE VIEW spanlane.debug_events DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT
    r.id AS run_id, if(e.id = '', concat(e.debug_type, ':', e.span_id), e.id) AS id, e.time AS time, e.debug_type AS debug_type, e.agent AS agent, e.span_id AS span_id,
    e.inferred AS inferred, e.data AS data, position,
    r.app AS app, r.environment AS environment, r.started_at AS run_started_at, r.root_tenant AS tenant,
    r.release AS release
FROM spanlane_store.runs AS r FINAL
ARRAY JOIN events AS e, arrayEnumerate(`events.debug_type`) AS position
WHERE r.whole AND r.has_ai_step AND r.rerun_of IS NULL;

CREATE OR REPLACE VIEW spanlane.findings DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT
    r.id AS run_id, f.kind AS kind, f.span_id AS span_id, f.message AS message,
    r.app AS app, r.environment AS environment, r.started_at AS run_started_at, r.root_tenant AS tenant,
    if(f.kind IN ({about_the_agent}), 'agent', 'data') AS about,
    r.release AS release
FROM spanlane_store.runs AS r FINAL
ARRAY JOIN findings AS f
WHERE r.whole AND r.has_ai_step AND r.rerun_of IS NULL;

CREATE OR REPLACE VIEW spanlane.occurrences DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT
    r.id AS run_id, toString(o.id) AS problem_id, o.span_id AS span_id, o.title AS title, o.message AS message,
    r.app AS app, r.environment AS environment, r.started_at AS run_started_at, r.root_tenant AS tenant,
    r.release AS release
FROM spanlane_store.runs AS r FINAL
ARRAY JOIN occurrences AS o
WHERE r.whole AND r.has_ai_step AND r.rerun_of IS NULL;

CREATE OR REPLACE VIEW spanlane.problems DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT
    problem_id AS id, kind, title, app, place, type, {problem_state} AS state, runs, failed, users, cost_usd,
    first_seen, last_seen, first_release, example_run_id, example_span_id
FROM (
    SELECT
        toString(o.id) AS problem_id, any(o.kind) AS kind, any(r.app) AS app, any(o.place) AS place, any(o.type) AS type,
        argMax(o.title, (r.started_at, r.id)) AS title, count() AS runs, countIf(r.status = 'error') AS failed,
        uniqExact(nullIf(r.user_id, '')) AS users, sum(r.cost_usd) AS cost_usd,
        min(r.started_at) AS first_seen, max(r.started_at) AS last_seen, max({occurred}) AS occurred_at,
        argMin(tuple(CAST(r.release, 'Nullable(String)')), r.started_at).1 AS first_release,
        argMax(r.id, (r.started_at, r.id)) AS example_run_id, argMax(o.span_id, (r.started_at, r.id)) AS example_span_id
    FROM spanlane_store.runs AS r FINAL
    ARRAY JOIN occurrences AS o
    WHERE r.whole AND r.has_ai_step AND r.rerun_of IS NULL
    GROUP BY problem_id
);

CREATE OR REPLACE VIEW spanlane.skill_calls DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT
    r.id AS run_id, c.span_id AS span_id, c.skill AS skill, c.version AS version, c.outcome AS outcome,
    toBool(c.outcome IN ('invalid_input', 'invalid_output', 'error', 'load_failed')) AS failed, c.agent AS agent,
    c.started_at AS started_at, c.duration_ms AS duration_ms, c.`recursive` AS `recursive`,
    c.input_tokens AS input_tokens, c.output_tokens AS output_tokens, c.cost_usd AS cost_usd,
    r.app AS app, r.environment AS environment, r.started_at AS run_started_at, r.root_tenant AS tenant,
    ifNull(c.unpriced_calls, 0) AS unpriced_calls, r.release AS release
FROM spanlane_store.runs AS r FINAL
ARRAY JOIN skill_calls AS c
WHERE r.whole AND r.rerun_of IS NULL;

CREATE OR REPLACE VIEW spanlane.skills DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT
    JSONExtractString(s.skill, 'name') AS skill, JSONExtractString(s.skill, 'version') AS version,
    JSONExtractString(s.skill, 'description') AS description,
    fromUnixTimestamp64Micro(intDiv(JSONExtractInt(s.skill, 'created_at'), 1000), 'UTC') AS created_at,
    d.apps AS declared_by
FROM spanlane_store.skills AS s
LEFT JOIN (
    SELECT concat(skill, '@', version) AS ref, arraySort(groupUniqArray(app)) AS apps
    FROM spanlane_store.skill_declarations WHERE lapses_at > now() GROUP BY ref
) AS d ON d.ref = concat(JSONExtractString(s.skill, 'name'), '@', JSONExtractString(s.skill, 'version'));

-- Leaving out the runs with no score keeps the join small. When scores are many, it costs more than it saves.
CREATE OR REPLACE VIEW spanlane.scores DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT
    s.run_id AS run_id, s.id AS id, s.source AS source, s.name AS name, s.value AS value, s.label AS label,
    s.explanation AS explanation, s.error AS error, s.span_id AS span_id, s.response_id AS response_id, s.time AS time,
    r.app AS app, r.environment AS environment, r.started_at AS run_started_at, s.tenant AS tenant,
    s.author AS author, s.author_id AS author_id,
    r.release AS release, CAST(r.prompts, 'Map(String, String)') AS prompts, r.has_ai_step AS has_ai_step,
    CAST(has(CAST({lower_is_better}, 'Array(String)'), s.name), 'Bool') AS lower_is_better
FROM spanlane_store.scores AS s FINAL
INNER JOIN (
    WITH 2 * (SELECT count() FROM spanlane_store.scores) > (SELECT count() FROM spanlane_store.runs) AS are_many
    SELECT id, arrayJoin(tenants) AS part, app, environment, started_at, release, prompts, has_ai_step
    FROM spanlane_store.runs FINAL
    WHERE whole AND span_count > 0 AND rerun_of IS NULL
        AND (are_many OR id IN (SELECT run_id FROM spanlane_store.scores WHERE NOT are_many))
) AS r ON r.id = s.run_id AND r.part = s.tenant;

CREATE OR REPLACE VIEW spanlane.otel_traces DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
WITH
    JSONExtract(events, 'Array(Tuple(time Int64, name String, attributes Map(String, String)))') AS event_list,
    JSONExtract(links, 'Array(Tuple(trace_id String, span_id String, trace_state String, attributes Map(String, String)))')
        AS link_list
SELECT
    fromUnixTimestamp64Nano(start, 'UTC') AS Timestamp,
    trace_id AS TraceId,
    span_id AS SpanId,
    parent_id AS ParentSpanId,
    trace_state AS TraceState,
    name AS SpanName,
    transform(kind, [1, 2, 3, 4, 5], ['Internal', 'Server', 'Client', 'Producer', 'Consumer'], 'Unspecified') AS SpanKind,
    service AS ServiceName,
    JSONExtract(toString(resource), 'attributes', 'Map(String, String)') AS ResourceAttributes,
    JSONExtractString(scope, 'name') AS ScopeName,
    JSONExtractString(scope, 'version') AS ScopeVersion,
    {whole.attributes} AS SpanAttributes,
    toUInt64(greatest(duration, 0)) AS Duration,
    transform(status, [1, 2], ['Ok', 'Error'], 'Unset') AS StatusCode,
    message AS StatusMessage,
    arrayMap(e -> fromUnixTimestamp64Nano(e.time, 'UTC'), event_list) AS `Events.Timestamp`,
    arrayMap(e -> e.name, event_list) AS `Events.Name`,
    {whole.event_attributes} AS `Events.Attributes`,
    arrayMap(l -> l.trace_id, link_list) AS `Links.TraceId`,
    arrayMap(l -> l.span_id, link_list) AS `Links.SpanId`,
    arrayMap(l -> l.trace_state, link_list) AS `Links.TraceState`,
    arrayMap(l -> l.attributes, link_list) AS `Links.Attributes`
FROM spanlane_store.records FINAL {whole.spaced}
WHERE NOT is_log AND {whole.first_copy}
{whole.settings};

-- Without FINAL, which would read every id. A span sent twice counts twice until a merge drops one.
CREATE OR REPLACE VIEW spanlane.arrivals DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT
    toDateTime(intDiv(batch, 60000000) * 60, 'UTC') AS minute, service AS app,
    countIf(NOT is_log) AS spans, countIf(is_log) AS logs, sum(size) AS bytes, tenant
FROM spanlane_store.records
GROUP BY minute, service, tenant;

CREATE OR REPLACE VIEW spanlane.storage DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT
    p.table AS name, sum(p.rows) AS rows, sum(bytes_on_disk) AS disk_bytes,
    sum(data_uncompressed_bytes) AS uncompressed_bytes, count() AS parts
FROM system.parts AS p
WHERE database = 'spanlane_store' AND active
GROUP BY p.table;
