"""Which app a piece of feedback is stored under, and how much of it a run may have."""

from spanlane.features.scores import table
from spanlane.features.scores.model import FEEDBACK, Score
from spanlane.runs.model import Assembled
from spanlane.store.engines.engine import Engine

MAX_FEEDBACK = 1000


class FeedbackRefused(Exception):
    """This run can't take the feedback, and the message says why."""


def feedback_row(engine: Engine, found: Assembled, score: Score, last_batch: int) -> table.Row:
    if not found.tenants:
        raise FeedbackRefused("This trace is shared with other apps, and feedback needs a key that covers them")
    tenant = found.run.app if found.run.app in found.tenants else found.tenants[0]
    given = {each.id for each in table.of_run(engine, found.run.id, [tenant]) if each.source == FEEDBACK}
    if len(given - {score.id}) >= MAX_FEEDBACK:
        raise FeedbackRefused(f"A run may have {MAX_FEEDBACK:,} pieces of feedback")
    return table.Row((tenant, found.run.id), score, last_batch)
