"""Pass stored records on to Langfuse or any OTLP/HTTP endpoint, at least once."""

import time
from collections.abc import Sequence

from spanlane.features.forward import ledger
from spanlane.features.forward.follower import Follower
from spanlane.features.forward.targets import digest, langfuse_endpoint, targets
from spanlane.settings import Settings, StartupError
from spanlane.store.cursors import OwnCursor
from spanlane.store.engines.engine import Engine

_CLOSE_SECONDS = 3


class Forwarding:
    """Made before the writer stores anything. Without `--forward` it has no thread and makes no query."""

    def __init__(self, engine: Engine, settings: Settings, own: OwnCursor) -> None:
        self._engine, self._settings = engine, settings
        self._followers = [Follower(engine, target, own) for target in targets(settings)]
        for follower in self._followers:
            follower.thread.start()

    def reached_langfuse(self, run_id: str, tenants: Sequence[str]) -> bool:
        """Whether the Langfuse that is configured now has accepted spans of this run from us. It blocks."""
        try:
            url = langfuse_endpoint(self._settings)
        except StartupError:
            return False
        projects = {self._settings.langfuse_public_key or "", ""}
        receipts = [digest(url, project, tenant, run_id) for project in projects for tenant in tenants]
        return bool(receipts) and ledger.has_receipt(self._engine, receipts)

    def close(self) -> None:
        """Give what is left a moment to go. The rest waits in the store."""
        deadline = time.monotonic() + _CLOSE_SECONDS
        for follower in self._followers:
            follower.finish()
        for follower in self._followers:
            follower.thread.join(max(0, deadline - time.monotonic()))
