"""Everything behind the doors, started and stopped in order."""

from contextlib import suppress

from spanlane import normalize
from spanlane.access.keys import REFRESH_SECONDS, Keys
from spanlane.common import metrics
from spanlane.common.listeners import Listeners
from spanlane.features.erasure.eraser import POLL_SECONDS, Eraser
from spanlane.features.erasure.watchlist import Watchlist
from spanlane.features.forward import Forwarding
from spanlane.features.handlers.control import SYNC_SECONDS, Control
from spanlane.features.handlers.limits import Limits
from spanlane.features.handlers.snapshots import Snapshots
from spanlane.features.scores.keeper import Scores
from spanlane.features.skills.registry import Registry
from spanlane.features.skills.testing import DELIVER_SECONDS, Testing
from spanlane.features.tables import ALL_TABLES
from spanlane.ingest.assembler import Assembler
from spanlane.ingest.write_path import WritePath
from spanlane.ingest.writer import Writer
from spanlane.jobs import Job, JobRunner
from spanlane.normalize import mapping
from spanlane.normalize.convention import BadConvention
from spanlane.price_file import read_prices
from spanlane.runs.prices import Prices
from spanlane.settings import Settings, StartupError
from spanlane.store import cursors, schema
from spanlane.store.arrival import Arrival
from spanlane.store.derive import Deriver
from spanlane.store.engines.engine import Engine, StoreError
from spanlane.store.engines.grants import check_grants
from spanlane.store.reader import Reader
from spanlane.store.removal import Remover
from spanlane.store.tombstones import Tombstones

_RECOVER_SECONDS = 5
_TIDY_SECONDS = 2
_JOIN_SECONDS = 1


def open_engine(settings: Settings) -> Engine:
    if settings.clickhouse:
        from spanlane.store.engines.remote import RemoteEngine

        return RemoteEngine(settings.clickhouse, settings.clickhouse_reader, settings.clickhouse_cluster)
    if settings.clickhouse_cluster:
        raise StartupError("--clickhouse-cluster needs --clickhouse, the URL of one of its servers.")
    from spanlane.store.engines.embedded import EmbeddedEngine

    return EmbeddedEngine(settings.data)


class Pipeline:
    def __init__(self, settings: Settings) -> None:
        prices = Prices(read_prices(settings.prices) if settings.prices else ())
        try:
            normalize.use_mapping(mapping.read(settings.mapping) if settings.mapping else None)
            self.engine = open_engine(settings)
        except (BadConvention, StoreError) as error:
            raise StartupError(str(error)) from error
        try:
            check_grants(self.engine)
            schema.migrate(self.engine, settings.clickhouse_cluster)
            self.keys = Keys(self.engine)
            tombstones = Tombstones(self.engine)
            tombstones.load()
            watchlist = Watchlist(self.engine)
            watchlist.load()
        except StoreError as error:
            self.engine.close()
            raise StartupError(str(error)) from error
        self.reader = Reader(self.engine, prices)
        self.deriver = Deriver(self.engine, prices, tombstones)
        self._assembler = Assembler(self.engine, self.deriver)
        try:
            self.forwarding = Forwarding(self.engine, settings, self._assembler.cursor)
        except (StartupError, StoreError) as error:
            self.engine.close()
            raise StartupError(str(error)) from error
        self.scores = Scores(self.engine, tombstones)
        caches = [self._assembler.forget, self.reader.forget]
        remover = Remover(self.engine, ALL_TABLES, self.deriver.lock, caches, self.deriver.refresh)
        limits = Limits(
            settings.capture_steps, settings.capture_field_chars, settings.capture_run_bytes, settings.capture_keep
        )
        self.capture = Control(self.engine)
        self.skills = Registry(self.engine)
        self.skill_tests = Testing(self.engine, self.skills, tombstones)
        self.snapshots = Snapshots(self.engine, limits, self.deriver, remover)
        self.eraser = Eraser(self.engine, self.deriver, tombstones, watchlist, remover)
        self.records_stored = Listeners[[list[Arrival]]]()
        self.writer = Writer(
            WritePath(
                self.engine, tombstones, self.eraser, self.snapshots, self.scores, self._assembler, self.records_stored
            )
        )
        with suppress(StoreError):  # The chore tries again, and says what is wrong.
            self.eraser.sweep()
        metrics.ASSEMBLY_LAG.set_function(self._assembler.lag_seconds)
        jobs = [
            *self._assembler.jobs(),
            Job("finish erasing", self.eraser.sweep, every=_TIDY_SECONDS),
            Job("take deleted rows off the disk", remover.purge, every=_TIDY_SECONDS),
            Job("join scores to their runs", self.scores.joiner.catch_up, every=_JOIN_SECONDS),
            Job("remove old snapshots", self.snapshots.trim, every=_TIDY_SECONDS),
        ]
        if not self.engine.exclusive:
            own_writer = self._assembler.cursor.writer
            jobs += [
                Job("share capture rules", self.capture.sync, every=SYNC_SECONDS),
                Job("deliver tests of skills", self.skill_tests.deliver, every=DELIVER_SECONDS),
                Job("read which runs were erased", tombstones.load, every=POLL_SECONDS),
                Job("read who was erased", watchlist.load, every=POLL_SECONDS),
                Job("read keys", self.keys.refresh, every=REFRESH_SECONDS),
                Job("recover runs", lambda: self.deriver.recover(own_writer), every=_RECOVER_SECONDS),
            ]
        if settings.retention_days:
            kept = settings.retention_days * 86400
            period = min(max(kept / 10, 1), 3600)
            jobs.append(
                Job("expire runs", lambda: remover.expire(max(0, cursors.now() - int(kept * 1e6))), every=period)
            )
        self._jobs = JobRunner()
        self._jobs.start(jobs)
        self._writing = JobRunner()
        self._writing.start(self.writer.jobs())

    def close(self) -> None:
        self._writing.close()
        self._jobs.close()
        self.forwarding.close()
        self.engine.close()
