"""`spanlane serve`."""

import math
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from spanlane.cli.terminal import CommandError


def _positive(days: float | None) -> float | None:
    if days is not None and not 0 < days < math.inf:
        raise typer.BadParameter("give a number of days above 0, or leave it out to keep everything")
    return days


def _origins(origins: list[str] | None) -> list[str]:
    """As a browser spells them, since they are compared exactly."""
    spelt = [
        re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", o.lower().removesuffix("/")) for o in origins or ()
    ]
    if not all(re.fullmatch(r"https?://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?", origin) for origin in spelt):
        raise typer.BadParameter("give an exact origin with no path or wildcard, such as https://chat.example.com")
    return spelt


def serve(
    data: Annotated[
        Path, typer.Option(envvar="SPANLANE_DATA", metavar="DIR", help="Folder of the embedded store.")
    ] = Path("spanlane-data"),
    clickhouse: Annotated[
        str | None,
        typer.Option(envvar="SPANLANE_CLICKHOUSE", metavar="URL", help="Store in this ClickHouse server instead."),
    ] = None,
    clickhouse_reader: Annotated[
        str | None,
        typer.Option(
            envvar="SPANLANE_CLICKHOUSE_READER",
            metavar="URL",
            help="The same server as a read-only user, for users' SQL.",
        ),
    ] = None,
    clickhouse_cluster: Annotated[
        str | None,
        typer.Option(envvar="SPANLANE_CLICKHOUSE_CLUSTER", metavar="NAME", help="Replicate over this cluster."),
    ] = None,
    host: Annotated[
        str,
        typer.Option(
            envvar="SPANLANE_HOST",
            metavar="ADDRESS",
            help="Address to listen on. Any but loopback needs SPANLANE_ADMIN_KEY.",
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="SPANLANE_PORT", min=0, max=65535, metavar="PORT", help="OTLP/HTTP and the API.")
    ] = 4318,
    grpc_port: Annotated[
        int, typer.Option(envvar="SPANLANE_GRPC_PORT", min=0, max=65535, metavar="PORT", help="OTLP/gRPC.")
    ] = 4317,
    sql_port: Annotated[
        int,
        typer.Option(
            envvar="SPANLANE_SQL_PORT", min=0, max=65535, metavar="PORT", help="ClickHouse's HTTP interface, read-only."
        ),
    ] = 8123,
    decoders: Annotated[
        int | None,
        typer.Option(
            envvar="SPANLANE_DECODERS",
            min=0,
            max=64,
            metavar="N",
            help="The most processes that decode requests under load. Default: two fewer than the cores, up to 2.",
        ),
    ] = None,
    prices: Annotated[
        Path | None,
        typer.Option(envvar="SPANLANE_PRICES", metavar="FILE", help="Your own model prices, over the built-in ones."),
    ] = None,
    mapping: Annotated[
        Path | None,
        typer.Option(envvar="SPANLANE_MAPPING", metavar="FILE", help="What your own attributes and span names mean."),
    ] = None,
    retention_days: Annotated[
        float | None,
        typer.Option(
            envvar="SPANLANE_RETENTION_DAYS",
            metavar="DAYS",
            callback=_positive,
            help="Delete a run this long after its last span arrived. Without it, nothing expires.",
        ),
    ] = None,
    forward: Annotated[
        list[str] | None,
        typer.Option(
            envvar="SPANLANE_FORWARD",
            metavar="URL",
            help="Pass what arrives on to this OTLP/HTTP base URL, or to 'langfuse'. May be repeated.",
        ),
    ] = None,
    notify: Annotated[
        str | None,
        typer.Option(
            envvar="SPANLANE_NOTIFY",
            metavar="URL",
            help="Post new and regressed problems to this webhook, which may be Slack's.",
        ),
    ] = None,
    notify_text: Annotated[
        bool,
        typer.Option(
            "--notify-text",
            envvar="SPANLANE_NOTIFY_TEXT",
            help="Post problems' titles too. They quote errors, which may hold users' text.",
        ),
    ] = False,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(
            envvar="SPANLANE_ALLOW_ORIGIN",
            metavar="ORIGIN",
            callback=_origins,
            help="Let pages of this origin read runs, events and streams. May be repeated.",
        ),
    ] = None,
    lower_is_better: Annotated[
        list[str] | None,
        typer.Option(
            envvar="SPANLANE_LOWER_IS_BETTER",
            metavar="NAME",
            help="A score for which a lower value is better, such as toxicity. May be repeated.",
        ),
    ] = None,
    capture_steps: Annotated[
        int, typer.Option(envvar="SPANLANE_CAPTURE_STEPS", min=1, metavar="N", help="Handler steps recorded of a run.")
    ] = 100,
    capture_field_chars: Annotated[
        int,
        typer.Option(
            envvar="SPANLANE_CAPTURE_FIELD_CHARS", min=100, metavar="N", help="Characters kept of a text in a snapshot."
        ),
    ] = 20_000,
    capture_run_bytes: Annotated[
        int,
        typer.Option(envvar="SPANLANE_CAPTURE_RUN_BYTES", min=1, metavar="N", help="Bytes of snapshots kept of a run."),
    ] = 2_000_000,
    capture_keep: Annotated[
        int,
        typer.Option(
            envvar="SPANLANE_CAPTURE_KEEP",
            min=1,
            metavar="N",
            help="How many of an app's newest captures keep their snapshots.",
        ),
    ] = 200,
) -> None:
    """Receive traces, and serve the API and SQL.

    Setting SPANLANE_ADMIN_KEY makes every port ask for a key. It has no flag: command lines are public.
    """
    from spanlane.common.settings import Settings, StartupError
    from spanlane.features.links.environment import link_settings
    from spanlane.server import serve as run_server

    try:
        run_server(
            Settings(
                data=data,
                clickhouse=clickhouse,
                clickhouse_reader=clickhouse_reader,
                clickhouse_cluster=clickhouse_cluster,
                host=host,
                port=port,
                grpc_port=grpc_port,
                sql_port=sql_port,
                decoders=min(max((os.cpu_count() or 0) - 2, 0), 2) if decoders is None else decoders,
                prices=prices,
                mapping=mapping,
                retention_days=retention_days,
                lower_is_better=frozenset(lower_is_better or ()),
                capture_steps=capture_steps,
                capture_field_chars=capture_field_chars,
                capture_run_bytes=capture_run_bytes,
                capture_keep=capture_keep,
                allow_origins=tuple(allow_origin or ()),
                forward=tuple(forward or ()),
                forward_headers=tuple(
                    os.environ.get("SPANLANE_FORWARD_HEADERS" + f"_{n + 1}" * bool(n), "")
                    for n in range(len(forward or ()))
                ),
                notify=notify,
                notify_text=notify_text,
                admin_key=os.environ.get("SPANLANE_ADMIN_KEY", "").strip() or None,
                **link_settings(os.environ),
            )
        )
    except StartupError as error:
        raise CommandError(str(error)) from error
