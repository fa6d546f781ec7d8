-- How SQL finds a piece's text in the embedded store, by its run's id followed by its own. The dictionary keeps nothing,
-- so erasure need not reach it. It writes the keys that it wants into `condition`, each in quotes and with every repeat.
-- Taking them from there as text is six times as fast as having the engine parse them.
CREATE DATABASE IF NOT EXISTS spanlane_lookup;

CREATE OR REPLACE DICTIONARY spanlane_lookup.pieces (key String, text String) PRIMARY KEY key
SOURCE(CLICKHOUSE(QUERY '
    SELECT concat(trace_id, toString(id)) AS key, text FROM spanlane_store.pieces WHERE (trace_id, id) IN (
        SELECT left(wanted, 32), toUInt64OrZero(substring(wanted, 33))
        FROM (SELECT arrayJoin(arrayDistinct(splitByChar(char(39), $keys${{condition}}$keys$))) AS wanted))'))
LAYOUT(COMPLEX_KEY_DIRECT());
