"""Tells a webhook of each new problem, and of each time that a resolved one comes back."""

from spanlane.common.failure_log import FailureLog
from spanlane.common.jobs import Job
from spanlane.common.settings import Settings
from spanlane.features.problems.message import News, compose
from spanlane.features.problems.turns import Outcome, Turn, Turns
from spanlane.features.problems.webhook import NotAccepted, Webhook
from spanlane.store import cursors, problem_sightings, staleness
from spanlane.store.cursors import SECOND
from spanlane.store.engines.engine import Engine
from spanlane.store.problem_sightings import Sighting

_LOOK_SECONDS = 3
_OVERLAP_SECONDS = 60
"""Each look goes this far back before the last, for inserts that were under way, and for peers' clocks."""
_LONGEST_PAUSE_SECONDS = 60
_MOST_A_TURN = 10_000
_REFRESH_LOOK_SECONDS = 10
_REFRESH_PATIENCE_SECONDS = 3600


class Notifier:
    """It must be made before the writer stores anything, because a problem that arrived before it is not new."""

    def __init__(self, engine: Engine, url: str, settings: Settings) -> None:
        self._engine, self._settings, self._webhook = engine, settings, Webhook(url)
        self._turns = Turns(engine)
        self._began = self._turns.begin()
        self._look_from = self._began
        """Nothing is untold of the runs that ended before this."""
        self._wait_for_refresh_until = cursors.now() + _REFRESH_PATIENCE_SECONDS * SECOND
        self._unrecorded: Outcome | None = None
        self._failures = FailureLog("post to the webhook of --notify")

    def jobs(self) -> list[Job]:
        return [Job("look for problems to announce", self.look, every=_LOOK_SECONDS, finish=self._record)]

    def look(self) -> float | None:
        self._record()
        now = cursors.now()
        if not (turn := self._turns.next()):
            return None
        seen = problem_sightings.ended_since(self._engine, self._look_from)
        untold = self._turns.untold([_notice(sighting) for sighting in seen])
        due = [sighting for sighting in seen if _notice(sighting) in untold]
        if not due:
            self._look_from = max(self._look_from, now - _OVERLAP_SECONDS * SECOND)
            return None
        if now < self._wait_for_refresh_until and staleness.count(self._engine):
            # After an upgrade, a problem looks new until the older runs that have it are derived again.
            due = [sighting for sighting in due if sighting.state == "regressed"]
            if not due:
                return _REFRESH_LOOK_SECONDS
        news, notices = self._news(due[:_MOST_A_TURN])
        if notices and self._turns.take(turn):
            self._unrecorded = self._post(turn, news, notices)
            self._record()
        return None

    def _news(self, due: list[Sighting]) -> tuple[list[News], list[str]]:
        """What to post, and the notices that this settles. Known, resolved and ignored problems are settled quietly."""
        sightings = {sighting.id: sighting for sighting in due}
        news, notices = list[News](), set[str]()
        for problem in problem_sightings.histories(self._engine, list(sightings)):
            sighting = sightings[problem.id]
            notices |= {problem.id, _notice(sighting)}
            if sighting.state == "regressed":
                news.append(News("regressed", problem))
            elif sighting.state == "open" and problem.first_received >= self._began:
                news.append(News("new", problem))
        return news, sorted(notices)

    def _post(self, turn: Turn, news: list[News], notices: list[str]) -> Outcome:
        if not news:
            return Outcome(turn.number, "quiet", 0, notices)
        # The pause doubles with each recent post. That backs off from a failure, and gathers a flood into digests.
        pause = min(2**turn.recent_posts, _LONGEST_PAUSE_SECONDS)
        try:
            self._webhook.post(compose(news, self._settings.notify_text, self._settings.public_url))
        except NotAccepted as error:
            self._failures.failed(error)
            return Outcome(turn.number, "failed", max(pause, error.retry_after))
        self._failures.succeeded()
        return Outcome(turn.number, "posted", pause, notices)

    def _record(self) -> None:
        """An outcome is kept until the store takes it, so that a failed write doesn't repeat a post."""
        if self._unrecorded:
            self._turns.record(self._unrecorded)
            self._unrecorded = None


def _notice(sighting: Sighting) -> str:
    """The name of what may be told once: that a problem exists, or that it came back after one resolving."""
    return f"{sighting.id}@{sighting.resolved_at}" if sighting.state == "regressed" else sighting.id
