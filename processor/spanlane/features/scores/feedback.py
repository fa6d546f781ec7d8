"""Whose a piece of feedback is, which app it is stored under, and how much of it a run may have."""

import re

from spanlane.access import Denied, Principal
from spanlane.features.scores import table
from spanlane.features.scores.model import FEEDBACK, Score
from spanlane.runs.model import Assembled
from spanlane.store.engines.engine import Engine

MAX_FEEDBACK = 1000

_is_vote_id = re.compile(r"vote-of-(admin|[0-9a-f]{12})").fullmatch


class FeedbackRefused(Exception):
    """This run can't take the feedback, and the message says why."""


def author_id(caller: Principal) -> str:
    return caller.key_id or "admin"


def vote_id(caller: Principal) -> str:
    """A key's votes on a run all have one id, so that each replaces the one before."""
    return f"vote-of-{author_id(caller)}"


def may_change(caller: Principal, score: Score) -> bool:
    return score.source == FEEDBACK and (caller.role == "admin" or score.author_id in (None, author_id(caller)))


def _feedback_ids(engine: Engine, caller: Principal, found: Assembled, changing: str) -> set[str]:
    """The ids of a run's feedback, unless the caller may not change the one that it is `changing`."""
    given = [each for each in table.of_run(engine, found.run.id, found.tenants) if each.source == FEEDBACK]
    if any(each.id == changing and not may_change(caller, each) for each in given):
        raise Denied(403, "Another key gave that feedback. Only that key or an admin can replace or remove it.")
    return {each.id for each in given}


def remove_feedback(engine: Engine, caller: Principal, found: Assembled, score_id: str) -> None:
    if score_id in _feedback_ids(engine, caller, found, score_id):
        table.delete_feedback(engine, found.run.id, found.tenants, score_id)


def feedback_row(engine: Engine, caller: Principal, found: Assembled, score: Score, last_batch: int) -> table.Row:
    if _is_vote_id(score.id) and score.id != vote_id(caller):
        raise Denied(403, "That id is kept for another key's vote. Choose another.")
    if not found.tenants:
        raise FeedbackRefused("This trace is shared with other apps, and feedback needs a key that covers them")
    tenant = found.run.app if found.run.app in found.tenants else found.tenants[0]
    if len(_feedback_ids(engine, caller, found, score.id) - {score.id}) >= MAX_FEEDBACK:
        raise FeedbackRefused(f"A run may have {MAX_FEEDBACK:,} pieces of feedback")
    return table.Row((tenant, found.run.id), score, last_batch)
