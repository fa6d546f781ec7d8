-- A trace that apps share has a row for each way in which a key may see it: see `store/sharing.py`. `whole` marks the
-- row that a caller of all apps sees. `trace_apps` is empty unless the trace is shared. `tenants` are those whose
-- records the row has all of, and `services` those that it has of the records with no tenant.
ALTER TABLE spanlane_store.runs
    ADD COLUMN IF NOT EXISTS whole Bool DEFAULT true CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS trace_apps Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS seen_having Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS seen_lacking Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS tenants Array(LowCardinality(String)) DEFAULT [tenant] CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS services Array(LowCardinality(String)) DEFAULT if(tenant = '', [app], []) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS root_tenant LowCardinality(String) DEFAULT tenant;

-- An empty row of generation 0 has the next start derive a shared trace of format 1 again.
INSERT INTO spanlane_store.runs (id, tenant, generation, received_at, whole)
SELECT trace_id, char(31), 0, fromUnixTimestamp64Micro(max(batch), 'UTC'), false
FROM spanlane_store.records
WHERE trace_id != repeat('0', 32)
GROUP BY trace_id
HAVING min(cityHash64(tenant, if(tenant = '', service, ''))) != max(cityHash64(tenant, if(tenant = '', service, '')))
SETTINGS max_bytes_before_external_group_by = 100000000;
