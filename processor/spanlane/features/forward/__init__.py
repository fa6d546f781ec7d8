"""Pass stored records on to Langfuse or any OTLP/HTTP endpoint, at least once."""

from collections.abc import Sequence

from spanlane.common.jobs import JobRunner
from spanlane.common.settings import Settings, StartupError
from spanlane.features.forward import ledger
from spanlane.features.forward.follower import Follower
from spanlane.features.forward.targets import digest, langfuse_endpoint, targets
from spanlane.store.arrival import Arrival
from spanlane.store.cursors import OwnCursor
from spanlane.store.engines.engine import Engine
from spanlane.store.tombstones import Tombstones

_CLOSE_SECONDS = 3


class Forwarding:
    """It must be made before the writer stores anything. Without `--forward` it has no job and makes no query."""

    def __init__(self, engine: Engine, settings: Settings, own: OwnCursor, tombstones: Tombstones) -> None:
        self._engine, self._settings, self._own = engine, settings, own
        self._followers = [Follower(engine, target, own, tombstones) for target in targets(settings)]
        # These jobs have a runner of their own, because shutdown must not wait long for a target that hangs.
        self._runner = JobRunner()
        self._runner.start([follower.job() for follower in self._followers])

    def note_stored(self, arrivals: list[Arrival]) -> None:
        """The writer calls this with each batch, before it begins the next."""
        for follower in self._followers:
            follower.recent.keep(self._own.last_batch, arrivals)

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
        self._runner.close(patience=_CLOSE_SECONDS)
