"""A run's scores, and feedback on it."""

import secrets
from collections.abc import Collection
from typing import Annotated, Self

from fastapi import APIRouter, HTTPException, Query, Response
from msgspec import Struct
from pydantic import BaseModel, Field, model_validator

from spanlane.access import Principal
from spanlane.api.auth import Caller
from spanlane.api.lookup import Found, RunId
from spanlane.api.replies import page, reply, returns
from spanlane.api.runs import Filter
from spanlane.features.scores import bad_terms, table
from spanlane.features.scores.feedback import (
    FeedbackRefused,
    author_id,
    feedback_row,
    may_change,
    remove_feedback,
    vote_id,
)
from spanlane.features.scores.keeper import Scores
from spanlane.features.scores.model import EXPLANATION_LIMIT, FEEDBACK, Score
from spanlane.normalize.model import NAME_LIMIT
from spanlane.runs.model import Instant
from spanlane.scrub import scrub_text
from spanlane.store import cursors
from spanlane.store.engines.engine import Engine
from spanlane.store.reader import Reader
from spanlane.store.stats.selection import matching

Name = Annotated[str, Field(min_length=1, max_length=NAME_LIMIT)]


class ScorePage(Struct):
    scores: list[Score]
    next: str | None
    removable: list[str]
    """The ids of those in `scores` that the caller may remove."""
    vote_id: str
    """The id under which the run's page keeps the caller's thumb."""
    vote: str | None
    """The label of the feedback that has that id."""


class Feedback(BaseModel, extra="forbid"):
    name: Name
    value: Annotated[float, Field(allow_inf_nan=False)] | None = None
    label: Name | None = None
    explanation: Annotated[str, Field(max_length=EXPLANATION_LIMIT)] | None = None
    span_id: Name | None = None
    id: Annotated[Name | None, Field(description="Posting the same id again replaces that score.")] = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.value is None and self.label is None:
            raise ValueError("a score needs a value, a label or both")
        if self.id and scrub_text(self.id) != self.id:
            raise ValueError("the id looks like a credential, so it can't be stored")
        return self

    def score(self, caller: Principal) -> Score:
        return Score(
            id=self.id or secrets.token_hex(16),
            source=FEEDBACK,
            name=scrub_text(self.name),
            value=self.value,
            label=self.label and scrub_text(self.label),
            explanation=scrub_text(self.explanation) if self.explanation else None,
            error=None,
            span_id=self.span_id and self.span_id.lower(),
            response_id=None,
            time=Instant(cursors.now() * 1000),
            author=scrub_text(caller.key_name) or author_id(caller),
            author_id=author_id(caller),
        )


class BadScoresQuery(BaseModel, extra="forbid"):
    filter: Filter = ""


def router(engine: Engine, reader: Reader, scores: Scores) -> APIRouter:
    routes = APIRouter(prefix="/api/runs/{run_id}/scores", tags=["Scores"])

    @routes.get("", responses=returns(ScorePage))
    def list_scores(
        found: Found, caller: Caller, cursor: str | None = None, limit: Annotated[int, Query(ge=1, le=10_000)] = 1000
    ) -> Response:
        """A run's evaluation results and feedback, newest first."""
        its_scores = table.of_run(engine, found.run.id, found.tenants)
        shown, next_cursor = page(its_scores, lambda score: score.id, cursor, limit)
        removable = [score.id for score in shown if may_change(caller, score)]
        vote = next((score.label for score in its_scores if score.id == vote_id(caller)), None)
        return reply(ScorePage(shown, next_cursor, removable, vote_id(caller), vote))

    @routes.post("", status_code=201, responses=returns(Score, 201))
    def add_score(run_id: RunId, caller: Caller, feedback: Feedback) -> Response:
        """Give feedback on a run, or on one of its steps."""
        found, last_batch = reader.latest(run_id, caller.apps)
        if found is None:
            raise HTTPException(404, "No such run")
        score = feedback.score(caller)
        if score.span_id and all(step.span_id != score.span_id for step in found.steps):
            raise HTTPException(422, "span_id: this run has no such span")
        try:
            row = feedback_row(engine, caller, found, score, last_batch)
        except FeedbackRefused as error:
            raise HTTPException(409, str(error)) from None
        if not scores.keep([row]):
            raise HTTPException(404, "No such run")
        return reply(score, 201)

    @routes.delete("", status_code=204)
    def remove_score(found: Found, caller: Caller, score_id: Annotated[Name, Query(alias="id")]) -> Response:
        """Remove a piece of feedback. That there is none with this id is no error, so a retry is safe."""
        remove_feedback(engine, caller, found, score_id)
        return Response(status_code=204)

    return routes


def bad_scores_router(engine: Engine, lower_is_better: Collection[str]) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["Scores"])

    @routes.get("/bad-scores", responses=returns(bad_terms.BadScores))
    def list_bad_scores(query: Annotated[BadScoresQuery, Query()], caller: Caller) -> Response:
        """For each score of the matching runs, a term of the filter that keeps those that it calls bad."""
        return reply(bad_terms.select(engine, matching(engine, query.filter, caller.apps), lower_is_better))

    return routes
