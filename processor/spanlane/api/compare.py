"""Compare two runs, two steps, or a model call with the one before it."""

from collections.abc import Collection
from functools import cache
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response, params
from msgspec import Struct

from spanlane.analysis.comparable import Parts
from spanlane.analysis.compare import AlignedStep, Alignment, Divergence, StepDiff, diff_steps
from spanlane.analysis.decisions import Decision, first_decision, inputs_differ
from spanlane.analysis.prompt_diff import Prompt, PromptDiff, as_authored, diff_prompts, previous_call
from spanlane.api.auth import Caller
from spanlane.api.lookup import Found, find
from spanlane.api.replies import page, reply, returns
from spanlane.features.compare.content import Content, TooBig
from spanlane.features.compare.nearest import NearestSuccess, nearest_success
from spanlane.normalize.model import LLM
from spanlane.runs.model import Assembled, Run, Step
from spanlane.store.engines.engine import Engine
from spanlane.store.reader import Reader


class Comparison(Struct):
    a: Run
    b: Run
    inputs_differ: bool
    lead: Literal["first_decision", "first_divergence"] | None
    """The one to read first, which is the decision when the runs first diverge in their inputs or a model's words."""
    first_decision: Decision | None
    first_decision_step: AlignedStep | None
    first_decision_cursor: str | None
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


def _cursor_at(aligned: Alignment, index: int | None) -> str | None:
    return page(aligned.steps, _row_name, None, index)[1] if index else None


def _is_wording(row: AlignedStep) -> bool:
    return row.a is not None and row.a.kind == LLM and row.differences == ["output"]


def _step(content: Content, run: Assembled, span_id: str | None) -> tuple[Step | None, Parts]:
    if not span_id:
        return None, {}
    index = _place(run, span_id)
    return run.steps[index], content.parts(run, index, {})


def router(engine: Engine, reader: Reader, lower_is_better: Collection[str], step_turn: params.Depends) -> APIRouter:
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
        """Two runs' aligned steps, first divergence and first differing decision. `different` drops equal steps."""
        try:
            (side_a, held_a), (side_b, held_b) = content.side(a), content.side(b)
        except TooBig as error:
            raise HTTPException(422, str(error)) from None
        aligned = Alignment(side_a, side_b)
        read_a, read_b = cache(lambda n: content.parts(a, n, held_a)), cache(lambda n: content.parts(b, n, held_b))
        index, first = aligned.first(lambda x, y: (read_a(x), read_b(y)))
        row = None if index is None else aligned.steps[index]
        decision = first_decision((side_a, side_b), (read_a, read_b), (a.run.prompts, b.run.prompts))
        decision_index, decision_row = aligned.side_by_side(decision.a, decision.b) if decision else (None, None)
        asked_otherwise = first is not None and inputs_differ(side_a, side_b)
        decision_leads = decision and (row is None or asked_otherwise or _is_wording(row))
        differing = [step for step in aligned.steps if step.differences]
        steps, next_cursor = page(differing if different else aligned.steps, _row_name, cursor, limit)
        return reply(
            Comparison(
                a=a.run,
                b=b.run,
                inputs_differ=asked_otherwise,
                lead="first_decision" if decision_leads else "first_divergence" if first else None,
                first_decision=decision,
                first_decision_step=decision_row,
                first_decision_cursor=_cursor_at(aligned, decision_index),
                first_divergence=first,
                first_divergence_step=row,
                first_divergence_cursor=_cursor_at(aligned, index),
                step_count=len(aligned.steps),
                different_count=len(differing),
                masked_count=sum(1 for step in aligned.steps if step.masked and not step.differences),
                unrecorded_count=sum(1 for step in aligned.steps if step.unrecorded),
                content_recorded=all(any(s.facts.input or s.facts.output for s in run.sources) for run in (a, b)),
                steps=steps,
                next=next_cursor,
            )
        )

    @routes.get("/{run_id}/compare/{other_id}/diff", responses=returns(StepDiff), name="diff_steps")
    def diff_two_steps(found: Found, other: Other, a: str | None = None, b: str | None = None) -> Response:
        """The input and output of span `a` of the first run against those of span `b` of the second."""
        if not (a or b):
            raise HTTPException(422, "a, b: give the id of a span of at least one of the runs")
        (one, x), (two, y) = _step(content, found, a), _step(content, other, b)
        return reply(diff_steps(one, two, x, y))

    @routes.get("/{run_id}/nearest-success", responses=returns(NearestSuccess))
    def find_nearest_success(found: Found, caller: Caller) -> Response:
        """The most similar run of the same app that ended ok, with no bad score and none of this run's problems."""
        return reply(nearest_success(engine, reader, found, caller.apps, lower_is_better))

    @routes.get("/{run_id}/spans/{span_id}/prompt", responses=returns(Prompt), dependencies=[step_turn])
    def get_prompt(found: Found, span_id: str) -> Response:
        """A model call's system text, messages and tools."""
        return reply(content.prompt(found, _model_call(found, span_id)))

    @routes.get("/{run_id}/spans/{span_id}/prompt-diff", responses=returns(PromptDiff), dependencies=[step_turn])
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
        if (before := previous_call(found, index)) is None:
            return reply(diff_prompts(step.span_id, content.prompt(found, index), None, None))
        now, earlier = content.prompts(found, [index, before])
        return reply(diff_prompts(step.span_id, now, found.steps[before].span_id, earlier))

    return routes
