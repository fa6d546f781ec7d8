"""`spanlane grafana`."""

import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanlane.cli.terminal import CommandError, JsonFlag, note, print_json, safe

if TYPE_CHECKING:
    import httpx


def grafana(
    url: Annotated[
        str | None,
        typer.Argument(envvar="SPANLANE_GRAFANA_URL", metavar="[URL]", help="The Grafana to push to or check."),
    ] = None,
    push: Annotated[bool, typer.Option("--push", help="Create or update everything in the Grafana at URL.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Try every part in the Grafana at URL, and change nothing.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write provisioning files into this folder.")] = None,
    grafana_path: Annotated[
        str | None, typer.Option(metavar="PATH", help="Where Grafana will see that folder, if not where it is now.")
    ] = None,
    clickhouse_host: Annotated[
        str, typer.Option(metavar="HOST", help="The SQL port's or ClickHouse's host, as Grafana reaches it.")
    ] = "127.0.0.1",
    clickhouse_port: Annotated[int, typer.Option(min=1, max=65535, metavar="PORT", help="Its HTTP port.")] = 8123,
    user: Annotated[str, typer.Option(metavar="NAME", help="The account that Grafana reads as.")] = "grafana",
    secure: Annotated[bool, typer.Option("--secure", help="Grafana connects with TLS.")] = False,
    spanlane_url: Annotated[
        str, typer.Option(metavar="URL", help="spanlane as a browser reaches it, for the dashboards' links.")
    ] = "http://127.0.0.1:4318",
    as_json: JsonFlag = False,
) -> None:
    """Give a Grafana the data source, dashboards and alert rules, as files or through its API, or check them.

    The SQL password is SPANLANE_SQL_PASSWORD: in Grafana's environment with --out, and in this one with --push.
    Pushing and checking take a service account's token in SPANLANE_GRAFANA_TOKEN.
    """
    from spanlane.grafana import bundle, provisioning
    from spanlane.grafana import push as pushing
    from spanlane.grafana.api import GrafanaError

    if [push, check, out is not None].count(True) != 1:
        raise typer.BadParameter("give either --out DIR, --push URL or --check URL")
    if check:
        _check(url, as_json)
        return
    if not re.fullmatch(r"[\w.-]+|\[[\da-fA-F:.]+\]", clickhouse_host):
        raise typer.BadParameter("--clickhouse-host is a name or an address alone, with no scheme or port")
    connection = bundle.Connection(clickhouse_host, clickhouse_port, user, secure)
    links = str(_web_url(spanlane_url, "--spanlane-url")).rstrip("/")
    try:
        if out is not None:
            done = list(map(str, provisioning.write(out, grafana_path or str(out.resolve()), connection, links)))
        else:
            with _grafana_client(url) as http:
                done = pushing.push(http, connection, os.environ.get(bundle.PASSWORD_VARIABLE), links)
    except (OSError, GrafanaError) as error:
        raise CommandError(str(error)) from error
    if as_json:
        print_json({"pushed" if push else "written": done})
    else:
        print(safe("\n".join(done)))
        if not push:
            note(f"Restart Grafana, with any SQL password in its environment as {bundle.PASSWORD_VARIABLE}.")


def _check(url: str | None, as_json: bool) -> None:
    from spanlane.grafana.check import check

    results = []
    with _grafana_client(url) as http:
        for result in check(http):
            results.append(result)
            if not as_json:
                detail = result.detail.strip().replace("\n", "\n" + " " * 9)
                print(safe(f"{result.status:9}{result.subject}: {detail}"), flush=True)
    if as_json:
        print_json({"checks": [asdict(result) for result in results]})
    if failed := sum(result.status == "failed" for result in results):
        raise CommandError(f"{failed} of {len(results)} checks failed.")
    if not as_json:
        note(f"None of {len(results)} checks failed.")


def _grafana_client(url: str | None) -> "httpx.Client":
    import httpx

    from spanlane.common.hosts import is_local

    if not url:
        raise typer.BadParameter("give Grafana's URL, after the flag or in SPANLANE_GRAFANA_URL")
    base = _web_url(url, "Grafana's URL")
    token = os.environ.get("SPANLANE_GRAFANA_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise CommandError("SPANLANE_GRAFANA_TOKEN has characters that no token has. Copy it again.")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    timeout = httpx.Timeout(60, connect=5)
    return httpx.Client(base_url=base, headers=headers, timeout=timeout, trust_env=not is_local(base.host))


def _web_url(text: str, name: str) -> "httpx.URL":
    import httpx

    try:
        url = httpx.URL(text)
        plain = not (url.userinfo or url.query or url.fragment)
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 65536 and plain:
            return url
    except httpx.InvalidURL:
        pass
    raise typer.BadParameter(f"{name} must look like https://host:port/path, with no password or query")
