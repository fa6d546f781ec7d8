"""The body of a post: `text`, which is all that Slack shows, and the same facts as fields for any other receiver."""

import html
import re
from collections import Counter
from typing import Literal, NamedTuple

from spanlane.store.problem_sightings import History

_LINES = 10
_LISTED = 100
_NAME_CHARS, _TITLE_CHARS = 60, 160
_IS_IDENTIFIER = re.compile(r"[\w.-]{1,64}", re.ASCII).fullmatch


class News(NamedTuple):
    event: Literal["new", "regressed"]
    problem: History


def compose(news: list[News], with_text: bool, public_url: str | None) -> dict[str, object]:
    """Regressed problems come first. Unless `with_text`, nothing is taken from what was said or thrown in a run."""
    news = sorted(news, key=lambda each: (each.event != "regressed", -each.problem.runs))
    counts = Counter(each.event for each in news)
    totals = " and ".join(f"{counts[event]:,} {event}" for event in ("regressed", "new") if counts[event])
    lines = [f"spanlane: {totals} problem{'s' * (len(news) > 1)}"]
    lines += [_line(each, with_text, public_url) for each in news[:_LINES]]
    if len(news) > _LINES:
        everything = f"{public_url}/#/problems" if public_url else "spanlane problems"
        lines.append(f"And {len(news) - _LINES:,} more: {everything}")
    return {
        # Slack reads these three characters as links and mentions, even with formatting off.
        "text": html.escape("\n".join(lines), quote=False),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "new": counts["new"],
        "regressed": counts["regressed"],
        "problems": [_fields(each, with_text, public_url) for each in news[:_LISTED]],
    }


def _line(news: News, with_text: bool, public_url: str | None) -> str:
    problem = news.problem
    origin = _shortened(problem.app, _NAME_CHARS)
    if problem.release:
        origin += f" {_shortened(problem.release, _NAME_CHARS)}"
    reach = _count(problem.runs, "run") + (f", {_count(problem.users, 'user')}" if problem.users else "")
    see = _url(problem, public_url) or f"spanlane problems show {problem.id}"
    return f"• {news.event.capitalize()} in {origin}: {_title(problem, with_text)} ({reach}). {see}"


def _fields(news: News, with_text: bool, public_url: str | None) -> dict[str, object]:
    problem = news.problem
    return {
        "event": news.event,
        "id": problem.id,
        "app": problem.app,
        "kind": problem.kind,
        "title": _title(problem, with_text),
        "release": problem.release,
        "runs": problem.runs,
        "users": problem.users,
        "example": {"run_id": problem.run_id, "span_id": problem.span_id},
        "url": _url(problem, public_url),
    }


def _title(problem: History, with_text: bool) -> str:
    if with_text:
        return _shortened(problem.title, _TITLE_CHARS)
    # The names of agents and spans are left out, because some frameworks make them from the task's text.
    kind = problem.kind.replace("_", " ")
    return f"{kind} in {problem.tool}" if _IS_IDENTIFIER(problem.tool) else kind


def _url(problem: History, public_url: str | None) -> str | None:
    return public_url and f"{public_url}/#/problems/{problem.id}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _shortened(text: str, limit: int) -> str:
    """The text on one line, so that it can't pass for another problem."""
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
