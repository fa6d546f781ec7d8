"""A stand-in for a ClickHouse server: the part of its HTTP interface that clickhouse-connect uses, over chDB.

    python tests/support/clickhouse_standin.py PORT DIR

It listens on loopback and answers `/ping` when ready. `default` has no password and may create other accounts, which
last until it stops. It ignores `client_protocol_version`, so clients notice and read Native without block framing.
"""

import base64
import re
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import chdb
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response
from starlette.routing import Route

USERS = """<clickhouse><profiles><default/></profiles><users><default>
<password/><profile>default</profile><access_management>1</access_management>
</default></users></clickhouse>"""
NOT_SETTINGS = {"query", "database", "default_format", "query_id", "wait_end_of_query", "client_protocol_version"}
INSERT_WITH_DATA = re.compile(rb"(INSERT INTO .+?) FORMAT (ArrowStream|Native|JSONEachRow|RowBinary)\s", re.S)
RUNNING = {}
"""Connections by their query's id, for `replace_running_query`."""


def run(address, args, headers, body):
    if credentials := headers.get("authorization"):
        user, _, password = base64.b64decode(credentials.removeprefix("Basic ")).decode().partition(":")
        address += f"&user={user}" + (f"&password={password}" if password else "")
    params = {name.removeprefix("param_"): args.pop(name) for name in list(args) if name.startswith("param_")}
    statement = f"{args['query']}\n".encode() + body if "query" in args else body
    query_id = args.get("query_id")
    if args.get("replace_running_query") == "1" and (replaced := RUNNING.get(query_id)):
        replaced.interrupt()
    with closing(chdb.connect(address)) as connection, ExitStack() as stack:
        if query_id and RUNNING.setdefault(query_id, connection) is connection:
            stack.callback(RUNNING.pop, query_id)
        if database := args.get("database"):
            connection.query(f"USE `{database}`")
        if settings := [f"{name} = '{args[name]}'" for name in args.keys() - NOT_SETTINGS]:
            connection.query(f"SET {', '.join(settings)}")
        if insert := INSERT_WITH_DATA.match(statement):
            with connection.send_insert(insert[1].decode(), insert[2].decode()) as stream:
                stream.append(statement[insert.end() :])
                stream.finish()
            return b""
        output_format = headers.get("x-clickhouse-format") or args.get("default_format", "TabSeparated")
        return connection.query(statement.decode(), output_format, params=params).bytes()


def main(port, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "users.xml").write_text(USERS)
    (folder / "config.xml").write_text(f"<clickhouse><users_config>{folder}/users.xml</users_config></clickhouse>")
    address = f"{folder}/data?config-file={folder}/config.xml"

    async def query(request):
        body = await request.body()
        try:
            return Response(await run_in_threadpool(run, address, dict(request.query_params), request.headers, body))
        except RuntimeError as error:
            code = re.search(r"Code: (\d+)", str(error))
            return Response(str(error), 500, {"X-ClickHouse-Exception-Code": code[1] if code else "1001"})

    routes = [Route("/ping", lambda _: Response("Ok.\n")), Route("/", query, methods=["GET", "POST"])]
    with closing(chdb.connect(address)):  # the engine would stop between requests otherwise
        uvicorn.run(Starlette(routes=routes), host="127.0.0.1", port=port, log_level="warning", timeout_keep_alive=30)


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]).resolve())
