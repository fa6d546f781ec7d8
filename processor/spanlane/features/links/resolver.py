"""A run's link to each place, or the reason why it has none."""

from functools import partial
from typing import Literal

from anyio import to_thread
from msgspec import Struct

from spanlane.common.settings import Settings
from spanlane.features.forward import Forwarding
from spanlane.features.links.grafana import grafana_url
from spanlane.features.links.langfuse import Langfuse, Unavailable
from spanlane.features.links.trace_id import langfuse_trace_id
from spanlane.runs.model import Assembled
from spanlane.store.reader import Reader


class Link(Struct, omit_defaults=True):
    available: bool
    url: str | None = None
    reason: Literal["no_trace", "not_configured", "langfuse_unavailable"] | None = None
    detail: str = ""


_NO_GRAFANA = Link(False, reason="not_configured", detail="Start the server with SPANLANE_GRAFANA_URL set.")
_NO_LANGFUSE = Link(
    False,
    reason="not_configured",
    detail="Start the server with LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY set, "
    "and LANGFUSE_BASE_URL unless you use Langfuse Cloud.",
)
_NO_TRACE = Link(
    False,
    reason="no_trace",
    detail="This run names no Langfuse trace: it has no langfuse.trace.id on its root span or its final output, "
    "did not come from Langfuse's SDK, and has not been forwarded there.",
)


class Links:
    def __init__(self, reader: Reader, forwarding: Forwarding, settings: Settings) -> None:
        self._reader, self._forwarding, self._grafana_url = reader, forwarding, settings.grafana_url
        public, secret = settings.langfuse_public_key, settings.langfuse_secret_key
        self._langfuse = Langfuse(settings.langfuse_url, public, secret) if public and secret else None

    def langfuse_setup(self) -> Link:
        """Say whether the server is set up for Langfuse, without asking Langfuse anything."""
        return Link(True) if self._langfuse else _NO_LANGFUSE

    async def to_langfuse(self, found: Assembled) -> Link:
        if self._langfuse is None:
            return _NO_LANGFUSE
        trace_id = await to_thread.run_sync(
            langfuse_trace_id,
            found,
            partial(self._reader.records, found),
            lambda: self._forwarding.reached_langfuse(found.run.id, found.tenants),
        )
        if trace_id is None:
            return _NO_TRACE
        try:
            return Link(True, await self._langfuse.trace_url(trace_id))
        except Unavailable as error:
            return Link(False, reason="langfuse_unavailable", detail=f"Langfuse is unavailable. {error}")

    def to_grafana(self, found: Assembled) -> Link:
        return Link(True, grafana_url(self._grafana_url, found.run)) if self._grafana_url else _NO_GRAFANA
