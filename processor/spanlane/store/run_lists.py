"""Lists and counts of the runs that a caller may see."""

from typing import NamedTuple

from msgspec import Struct

from spanlane.runs.model import Finding, Instant, Occurrence, Run
from spanlane.store.engines.engine import Engine, Params
from spanlane.store.records import Key, rows
from spanlane.store.run_filters import ANY_GENERATION, LATEST, NOT_A_RERUN, PLACE, Apps, Place, passing, visible_to
from spanlane.store.run_rows import IS_PART, stored_fields
from spanlane.store.schema import RUNS

_NESTED: dict[str, type[Struct]] = {"findings": Finding, "occurrences": Occurrence}


def apps(engine: Engine, among: Apps) -> list[tuple[str, int, int]]:
    """Each app, its count of runs, and the start of its latest trace."""
    visible, params = visible_to(among)
    columns = f"app, countIf(has_ai_step AND {NOT_A_RERUN}), toUnixTimestamp64Nano(max(started_at))"
    return list(
        rows(engine.query(f"SELECT {columns} FROM {LATEST} WHERE span_count > 0 AND {visible} GROUP BY app", params))
    )


def total(engine: Engine, filters: Params, apps: Apps) -> int:
    """How many visible runs pass these `FILTERS`."""
    passes, params = passing(filters, apps)
    return int(engine.query(f"SELECT count() FROM {LATEST} WHERE {passes}", params)[0][0].as_py())


def left_out(engine: Engine, filters: Params, apps: Apps) -> int:
    """How many visible traces pass these `FILTERS`, and are in no list because they have no AI step."""
    # Counting has to find each trace's latest generation, which a store with only AI runs can be spared.
    if not engine.query(f"SELECT 1 FROM {RUNS} WHERE NOT has_ai_step LIMIT 1").num_rows:
        return 0
    return total(engine, {**filters, "traces": "other"}, apps)


def select(engine: Engine, filters: Params, apps: Apps, after: Place | None, limit: int) -> list[Run]:
    """The newest runs that pass these `FILTERS`, older than `after`.

    Finding every run's latest generation would read the whole table. So the newest rows of any generation are
    taken as candidates, and `LATEST` then says which of them still stand.
    """
    names = ", ".join(name for name in Run.__struct_fields__ if name not in ("started_at", *_NESTED))
    for name, kind in _NESTED.items():
        names += f", arrayZip({', '.join(f'`{name}.{field}`' for field in stored_fields(kind))}) AS its_{name}"
    order, runs = "ORDER BY started_at DESC, id DESC", list[Run]()
    wanted = limit + 8
    while len(runs) < limit:
        (where, params), before = passing(filters, apps, after), after
        found = list(
            rows(
                engine.query(
                    f"SELECT untuple({PLACE}) FROM {ANY_GENERATION} WHERE {where} {order} LIMIT {wanted}", params
                )
            )
        )
        if not found:
            break
        after = found[-1]
        passes, params = passing({**filters, "among": [run_id for _, run_id in found]}, apps)
        table = engine.query(
            f"SELECT {names}, toUnixTimestamp64Nano(started_at) AS start FROM {LATEST} WHERE {passes} {order}", params
        )
        for row in table.to_pylist():
            for name, kind in _NESTED.items():
                row[name] = [kind(*item.values()) for item in row.pop(f"its_{name}")]
            row |= {name: dict(row[name]) for name in ("hooks", "metadata", "prompts")}
            if after <= (here := (row["start"] // 1000, row["id"])) and (before is None or here < before):
                runs.append(Run(started_at=Instant(row.pop("start")), **row))
        if len(found) < wanted:
            break
        wanted = min(4 * wanted, 5000)
    return runs[:limit]


def originals(engine: Engine, apps: Apps) -> dict[str, str]:
    """The id of the original of each rerun that the caller sees, by the id of the rerun."""
    visible, params = visible_to(apps)
    sql = f"SELECT DISTINCT id, rerun_of FROM {RUNS} WHERE rerun_of IS NOT NULL AND {visible}"
    return dict(rows(engine.query(sql, params)))


class RunPart(NamedTuple):
    """A tenant that sent some of a run, with the run's own app, session and start."""

    tenant: str
    run_id: str
    app: str
    session_id: str | None
    started_at: Instant


def parts(engine: Engine, run_ids: list[str], apps: Apps) -> list[RunPart]:
    """The parts of those of these runs that the caller sees, newest first."""
    visible, params = visible_to(apps)
    table = engine.query(
        "SELECT toString(arrayJoin(if(empty(services), tenants, arrayDistinct(arrayPushBack(tenants, ''))))), "
        f"id, app, session_id, toUnixTimestamp64Nano(started_at) FROM {LATEST} "
        f"WHERE id IN {{ids:Array(String)}} AND span_count > 0 AND {visible} ORDER BY started_at DESC, id DESC",
        params | {"ids": run_ids},
    )
    return [RunPart(tenant, run, app, session, Instant(start)) for tenant, run, app, session, start in rows(table)]


def in_session(engine: Engine, run_ids: list[str], session_id: str) -> set[Key]:
    """The tenants' parts of these runs that belong to a session."""
    where = f"id IN {{ids:Array(String)}} AND session_id = {{session:String}} AND {IS_PART}"
    sql = f"SELECT tenant, id FROM {LATEST} WHERE {where}"
    return set(rows(engine.query(sql, {"ids": run_ids, "session": session_id})))
