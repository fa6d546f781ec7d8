"""The export of one run, raw or redacted."""

from collections.abc import Iterator

from spanlane.features.export.document import document
from spanlane.features.export.redact import Redaction
from spanlane.features.export.stored import Stored
from spanlane.features.handlers.snapshots import Snapshots
from spanlane.runs.model import Assembled
from spanlane.store import run_records
from spanlane.store.engines.engine import Engine


def export(engine: Engine, snapshots: Snapshots, found: Assembled, raw: bool) -> Iterator[bytes]:
    stored = Stored(engine, found, snapshots.of(found))
    if raw:
        return document(stored.spans(), stored.logs())
    redaction = Redaction(found, run_records.spans(engine, found), stored.records())
    return document(redaction.spans(stored.records()), redaction.logs())
