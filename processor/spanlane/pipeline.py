"""Everything behind the doors, started and stopped in order."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from spanlane import normalize
from spanlane.access.keys import Keys
from spanlane.access.sign_outs import SignOuts
from spanlane.common import metrics
from spanlane.common.jobs import JobRunner
from spanlane.common.listeners import Listeners
from spanlane.common.settings import Settings, StartupError
from spanlane.features.erasure.eraser import Eraser
from spanlane.features.erasure.watchlist import Watchlist
from spanlane.features.forward import Forwarding
from spanlane.features.handlers.limits import Limits
from spanlane.features.handlers.rules import HandlerRules
from spanlane.features.handlers.snapshots import Snapshots
from spanlane.features.problems.notifier import Notifier
from spanlane.features.scores.keeper import Scores
from spanlane.features.skills.declarations import Declarations
from spanlane.features.skills.registry import Registry
from spanlane.features.skills.testing import Testing
from spanlane.features.tables import ALL_TABLES
from spanlane.ingest.assembler import Assembler
from spanlane.ingest.price_file import read_prices
from spanlane.ingest.refresher import Refresher
from spanlane.ingest.write_path import WritePath
from spanlane.ingest.writer import Writer
from spanlane.normalize import mapping
from spanlane.normalize.convention import BadConvention
from spanlane.runs.prices import Prices
from spanlane.store import schema
from spanlane.store.arrival import Arrival
from spanlane.store.derive import Deriver
from spanlane.store.engines.engine import Engine, StoreError
from spanlane.store.engines.grants import check_grants
from spanlane.store.piece_writer import PieceWriter
from spanlane.store.reader import Reader
from spanlane.store.removal import Remover
from spanlane.store.tombstones import Tombstones


def open_engine(settings: Settings) -> Engine:
    if settings.clickhouse:
        from spanlane.store.engines.remote import RemoteEngine

        return RemoteEngine(settings.clickhouse, settings.clickhouse_reader, settings.clickhouse_cluster)
    if settings.clickhouse_cluster:
        raise StartupError("--clickhouse-cluster needs --clickhouse, the URL of one of its servers.")
    from spanlane.store.engines.embedded import EmbeddedEngine

    return EmbeddedEngine(settings.data)


class Pipeline:
    """Each part is given what it needs when it is made. They are closed in the reverse order, even if startup fails."""

    def __init__(self, settings: Settings) -> None:
        with _as_startup_errors(), ExitStack() as stack:
            prices = Prices(read_prices(settings.prices) if settings.prices else ())
            normalize.use_mapping(mapping.read(settings.mapping) if settings.mapping else None)

            # Open the store.
            self.engine = engine = stack.enter_context(closing(open_engine(settings)))
            check_grants(engine)
            schema.migrate(engine, settings.clickhouse_cluster, settings.lower_is_better)
            tombstones, watchlist = Tombstones(engine), Watchlist(engine)
            tombstones.load()
            watchlist.load()

            # These parts read, derive and remove runs.
            self.reader = Reader(engine, prices)
            self.deriver = Deriver(engine, prices, tombstones)
            self._assembler = Assembler(engine, self.deriver)
            caches = [self._assembler.forget, self.reader.forget]
            pieces = PieceWriter(engine)
            self.remover = remover = Remover(
                engine, ALL_TABLES, self.deriver.lock, caches, self.deriver.refresh, pieces
            )
            metrics.ASSEMBLY_LAG.set_function(self._assembler.lag_seconds)
            self.refresher = Refresher(engine, self.deriver, remover, self._assembler.lag_seconds)
            metrics.REFRESH_REMAINING.set_function(lambda: self.refresher.remaining)

            # The features are built on them.
            self.keys = Keys(engine)
            self.sign_outs = SignOuts(engine)
            self.scores = Scores(engine, tombstones)
            self.handler_rules = HandlerRules(engine)
            self.handler_snapshots = Snapshots(engine, _capture_limits(settings), self.deriver, remover)
            self.skills = Registry(engine)
            self.skill_declarations = Declarations(engine)
            self.skill_tests = Testing(engine, self.skills, tombstones)
            self.eraser = Eraser(engine, self.deriver, tombstones, watchlist, remover)
            self.forwarding = Forwarding(engine, settings, self._assembler.cursor, tombstones)
            stack.enter_context(closing(self.forwarding))
            with suppress(StoreError):  # The eraser's job tries again, and logs what is wrong.
                self.eraser.sweep()

            # Start the background work.
            background = stack.enter_context(closing(JobRunner()))
            background.start(remover.jobs(settings.retention_days))
            features = self.keys, self.scores, self.handler_rules, self.handler_snapshots, self.skill_tests, self.eraser
            for part in (self._assembler, self.refresher, self.sign_outs, *features):
                background.start(part.jobs())
            if settings.notify:
                background.start(Notifier(engine, settings.notify, settings).jobs())

            # The writer starts last and so stops first, which lets the assembler and forwarding see its last batch.
            self.records_stored = Listeners[[list[Arrival]]]()
            self.records_stored.add(self.forwarding.note_stored)
            path = WritePath(
                engine,
                tombstones,
                self.eraser,
                self.handler_snapshots,
                self.scores,
                pieces,
                self._assembler,
                self.records_stored,
            )
            self.writer = Writer(path)
            stack.enter_context(closing(JobRunner())).start(self.writer.jobs())
            self._open_parts = stack.pop_all()

    def close(self) -> None:
        self._open_parts.close()


def _capture_limits(settings: Settings) -> Limits:
    return Limits(
        settings.capture_steps, settings.capture_field_chars, settings.capture_run_bytes, settings.capture_keep
    )


@contextmanager
def _as_startup_errors() -> Iterator[None]:
    try:
        yield
    except (BadConvention, StoreError) as error:
        raise StartupError(str(error)) from error
