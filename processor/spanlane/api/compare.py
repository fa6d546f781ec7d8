"""Compare two runs, two steps, or a model call with the one before it."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from msgspec import Struct

from spanlane.analysis.comparable import Parts
from spanlane.analysis.compare import AlignedStep, Alignment, Divergence, StepDiff, diff_steps, nearest_success
from spanlane.analysis.prompt_diff import Prompt, PromptDiff, as_authored, diff_prompts, previous_call
from spanlane.api.auth import Caller
from spanlane.api.lookup import Found, find
from spanlane.api.replies import page, reply, returns
from spanlane.features.compare.content import Content, TooBig
from spanlane.normalize.model import LLM
from spanlane.runs.model import OK, Assembled, Run, Step
from spanlane.store.engines.engine import Engine
from spanlane.store.reader import Reader

_CANDIDATES = 100


class Comparison(Struct):
    a: Run
    b: Run
    first_divergence: Divergence | None
    first_divergence_step: AlignedStep | None
    first_divergence_cursor: str | None
    """Starts a page of all the steps at that one."""
    step_count: int
    different_count: int
    masked_count: int
    """Steps that differ only in generated ids, times and durations."""
    unrecorded_count: int
    """Steps with content that only one run recorded."""
    content_recorded: bool
    """False when either run has no model call's messages and no step's result: only shape and settings compare."""
    steps: list[AlignedStep]
    next: str | None


class NearestSuccess(Struct):
    run: Run | None


def _other(other_id: str, request: Request, caller: Caller) -> Assembled:
    return find(other_id, request, caller)


Other = Annotated[Assembled, Depends(_other)]


def _place(run: Assembled, span_id: str) -> int:
    for n, step in enumerate(run.steps):
        if step.span_id == span_id.lower():
            return n
    raise HTTPException(404, "This run has no such span")


def _model_call(run: Assembled, span_id: str) -> int:
    index = _place(run, span_id)
    if (kind := run.steps[index].kind) != LLM:
        raise HTTPException(422, f"span_id: this step's kind is {kind}, and only a model call has a prompt")
    return index


def _row_name(row: AlignedStep) -> str:
    return "-".join(step.span_id if step else "" for step in (row.a, row.b))


def _step(content: Content, run: Assembled, span_id: str | None) -> tuple[Step | None, Parts]:
    if not span_id:
        return None, {}
    index = _place(run, span_id)
    return run.steps[index], content.parts(run, index, {})


def router(engine: Engine, reader: Reader) -> APIRouter:
    routes = APIRouter(prefix="/api/runs", tags=["Compare"])
    content = Content(engine, reader)

    @routes.get("/{run_id}/compare/{other_id}", responses=returns(Comparison))
    def compare_runs(
        a: Found,
        b: Other,
        cursor: str | None = None,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
        different: bool = False,
    ) -> Response:
        """Two runs' steps, aligned, and where they first diverge. `different` keeps only the steps that differ."""
        try:
            (side_a, held_a), (side_b, held_b) = content.side(a), content.side(b)
        except TooBig as error:
            raise HTTPException(422, str(error)) from None
        aligned = Alignment(side_a, side_b)
        index, first = aligned.first(lambda x, y: (content.parts(a, x, held_a), content.parts(b, y, held_b)))
        differing = [step for step in aligned.steps if step.differences]
        recorded = all(any(each.facts.input or each.facts.output for each in run.sources) for run in (a, b))
        shown = page(differing if different else aligned.steps, _row_name, cursor, limit)
        row = None if index is None else aligned.steps[index]
        before_it = page(aligned.steps, _row_name, None, index)[1] if index else None
        masked = sum(1 for step in aligned.steps if step.masked and not step.differences)
        unrecorded = sum(1 for step in aligned.steps if step.unrecorded)
        counts = len(aligned.steps), len(differing), masked, unrecorded
        return reply(Comparison(a.run, b.run, first, row, before_it, *counts, recorded, *shown))

    @routes.get("/{run_id}/compare/{other_id}/diff", responses=returns(StepDiff), name="diff_steps")
    def diff_two_steps(found: Found, other: Other, a: str | None = None, b: str | None = None) -> Response:
        """The input and output of span `a` of the first run against those of span `b` of the second."""
        if not (a or b):
            raise HTTPException(422, "a, b: give the id of a span of at least one of the runs")
        (one, x), (two, y) = _step(content, found, a), _step(content, other, b)
        return reply(diff_steps(one, two, x, y))

    @routes.get("/{run_id}/nearest-success", responses=returns(NearestSuccess))
    def find_nearest_success(found: Found, caller: Caller) -> Response:
        """The successful run of the same app that is most like this one, or null."""
        run = found.run
        filters = {"app": run.app, "status": OK} | ({"agent": run.agents[0]} if run.agents else {})
        candidates = [
            each
            for bound in ("until", "since")
            for each in reader.runs(filters | {bound: run.started_at // 1000}, caller.apps, None, _CANDIDATES)[0]
        ]
        return reply(NearestSuccess(nearest_success(run, candidates)))

    @routes.get("/{run_id}/spans/{span_id}/prompt", responses=returns(Prompt))
    def get_prompt(found: Found, span_id: str) -> Response:
        """A model call's system text, messages and tools."""
        return reply(content.prompt(found, _model_call(found, span_id)))

    @routes.get("/{run_id}/spans/{span_id}/prompt-diff", responses=returns(PromptDiff))
    def diff_prompt(
        found: Found, span_id: str, request: Request, caller: Caller, against_run: str = "", against_span: str = ""
    ) -> Response:
        """What changed in a model call's prompt since its agent's call before, or what was edited since another."""
        index = _model_call(found, span_id)
        step = found.steps[index]
        if bool(against_run) != bool(against_span):
            raise HTTPException(422, "against_run, against_span: give both or neither")
        if against_run:
            other = find(against_run, request, caller)
            earlier = as_authored(content.prompt(other, _model_call(other, against_span)))
            own = as_authored(content.prompt(found, index))
            return reply(diff_prompts(step.span_id, own, against_span.lower(), earlier))
        now, before = content.prompt(found, index), previous_call(found, index)
        if before is None:
            return reply(diff_prompts(step.span_id, now, None, None))
        return reply(diff_prompts(step.span_id, now, found.steps[before].span_id, content.prompt(found, before)))

    return routes
