"""What each step waited for, the time that it spent by itself, and the critical path."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice

from spanlane.analysis.call_tree import TOP, CallTree
from spanlane.normalize.model import HANDOFF, LLM, STEP, TOOL, WORKFLOW
from spanlane.runs.model import AgentRun, Step

Interval = tuple[float, float]

_CLOCK_ERROR_MS = 1
_NEARBY = 32
"""How many ancestors, or overlapping siblings, are searched for the step that another ran inside."""


class Timing:
    """The call tree, with each step moved under the one that it ran inside where the parent links don't say so."""

    def __init__(self, calls: CallTree, turns: Sequence[AgentRun]) -> None:
        self._calls = calls
        self._parents = list(calls.parents)
        with_calls = {step.agent_run for step in calls.steps if step.kind == LLM}
        self._parent_turns = {turn.index: turn.parent for turn in turns if turn.index in with_calls}
        """Only turns with model calls are here. The work of any other is recorded elsewhere, and must not be hidden."""
        callers = {turn.index: calls.places[turn.called_by] for turn in turns if turn.called_by in calls.places}
        for place, step in enumerate(calls.steps):
            if step.agent_run in callers:
                parent = calls.parents[place]
                if parent == TOP or calls.steps[parent].agent_run != step.agent_run:
                    self._move_under_caller(place, callers[step.agent_run])
        self._link()
        has_work = list(map(self._is_work, range(len(calls.steps))))
        self._work_ends = [end if works else 0.0 for end, works in zip(calls.ends, has_work, strict=True)]
        """When the last AI work in each step ended."""
        for place in reversed(self.branches[1:]):
            has_work[place] = has_work[place] or any(has_work[child] for child in self.children[place])
            self._work_ends[place] = max(self._work_ends[each] for each in (place, *self.children[place]))
        for siblings in self.children.values():
            if len(siblings) > 1:
                self._move_under_siblings(siblings, has_work)
        self._link()

    def own_intervals(self, place: int) -> Iterator[Interval]:
        """The parts of a step in which none of its children ran."""
        calls = self._calls
        reached = calls.starts[place]
        end = reached + calls.steps[place].duration_ms
        for child in self.children.get(place, ()):
            if (until := min(calls.starts[child], end)) > reached:
                yield reached, until
            reached = max(reached, calls.ends[child])
        if end > reached:
            yield reached, end

    def critical_path(self) -> dict[int, tuple[float, float]]:
        """Walk back from the run's end. Gives the first moment and the time of each step on the way."""
        path: dict[int, tuple[float, float]] = {}

        def credit(place: int, since: float, until: float) -> None:
            if place != TOP and until - since > 1e-4:
                path[place] = since, until - since + path.get(place, (0, 0))[1]

        work = [(TOP, 0.0, max(self._calls.ends, default=0))]
        while work:
            place, since, until = work.pop()
            if place in self.children:
                for child, start, end in self._awaited(self.children[place], since, until):
                    credit(place, end, until)
                    work.append((child, start, end))
                    until = start
            credit(place, since, until)
        return path

    def _awaited(self, children: list[int], since: float, until: float) -> Iterator[tuple[int, float, float]]:
        """The children that filled a stretch of their parent's time, last first, each with its part of it."""
        starts, ends = self._calls.starts, self._calls.ends
        finished = sorted((child for child in reversed(children) if ends[child] > since), key=ends.__getitem__)
        running: deque[int] = deque()
        while until > since:
            while finished and not self._has_ended(finished[-1], until):
                running.append(finished.pop())
            while running and starts[running[0]] >= until:
                running.popleft()
            # A child that was still running counts up to this moment, unless another had only just finished.
            # Then that one is what the next step waited for.
            if finished and (not running or until - ends[finished[-1]] <= (until - starts[running[0]]) / 10):
                child = finished.pop()
            elif running:
                child = running.popleft()
            else:
                return
            start, end = max(starts[child], since), min(ends[child], until)
            if end > start:
                yield child, start, end
                until = start

    def _has_ended(self, place: int, moment: float) -> bool:
        start, end = self._calls.starts[place], self._calls.ends[place]
        return end - moment <= min(_CLOCK_ERROR_MS, (end - start) / 10)

    def _encloses(self, outer: int, inner: int) -> bool:
        return self._calls.starts[outer] <= self._calls.starts[inner] and self._has_ended(
            inner, self._calls.ends[outer]
        )

    def _is_work(self, place: int) -> bool:
        step = self._calls.steps[place]
        if step.kind == HANDOFF:
            # It may leave a step open beneath it, which only waits for the agent that took over.
            return self._calls.ends[place] - self._calls.starts[place] <= step.duration_ms + _CLOCK_ERROR_MS
        return step.kind not in (STEP, WORKFLOW)

    def _innermost_around(self, wrapper: int, place: int) -> int:
        """The deepest step of a wrapper that was open throughout this one."""
        for _ in range(_NEARBY):
            inside = (child for child in self.children.get(wrapper, [])[-_NEARBY:] if self._encloses(child, place))
            if (child := next(inside, None)) is None:
                break
            wrapper = child
        return wrapper

    def _link(self) -> None:
        children: defaultdict[int, list[int]] = defaultdict(list)
        for place, parent in enumerate(self._parents):
            children[parent].append(place)
        self.children = {TOP: [], **children}
        """The children are in the order of their starts."""
        self.branches = [TOP]
        """TOP, then the steps that have children, parents first."""
        for place in self.branches:
            self.branches += filter(children.__contains__, self.children[place])

    def _upwards(self, place: int) -> Iterator[int]:
        yield place
        while place != TOP:
            place = self._parents[place]
            yield place

    def _move_under_caller(self, step: int, tool: int) -> None:
        """Move the branch that holds an agent's step under the tool that ran the agent."""
        shared = set(islice(self._upwards(tool), _NEARBY))
        for place in islice(self._upwards(step), _NEARBY):
            if place in shared or place == TOP or self._parents[place] == tool:
                return
            if self._parents[place] in shared:
                if self._encloses(tool, place):
                    self._parents[place] = tool
                return

    def _move_under_siblings(self, siblings: list[int], has_work: list[bool]) -> None:
        """Move work under the shortest sibling that was open around it only because it waited for it."""
        steps, starts, ends = self._calls.steps, self._calls.starts, self._calls.ends
        wrappers = self._wrappers(siblings, has_work)
        around: list[int] = []
        for place in siblings:
            if not has_work[place] and place not in wrappers:
                continue
            around = [outer for outer in around[-_NEARBY:] if ends[outer] > starts[place]]
            waiting = [outer for outer in around if outer in wrappers or self._lingers_for(outer, place)]
            holders = [
                outer
                for outer in around
                if (outer in waiting or self._led_to(steps[outer], steps[place])) and self._encloses(outer, place)
            ]
            if holders:
                holder = min(holders, key=lambda outer: steps[outer].duration_ms)
                self._parents[place] = self._innermost_around(holder, place) if holder in waiting else holder
            if steps[place].kind in (LLM, STEP, WORKFLOW) or place in wrappers:
                around.append(place)

    def _lingers_for(self, outer: int, place: int) -> bool:
        """Whether a step's own AI work was over before this one began, which fills at least half of the rest of it."""
        starts, ends, done = self._calls.starts, self._calls.ends, self._work_ends[outer]
        return 0 < done <= starts[place] and 2 * (ends[place] - starts[place]) >= ends[outer] - done

    def _led_to(self, outer: Step, inner: Step) -> bool:
        """An agent's model call or plain step may stay open while its tools, or its sub-agents, run."""
        if outer.agent_run is None or inner.agent_run is None:
            return False
        if outer.agent_run == inner.agent_run:
            return inner.kind in (TOOL, HANDOFF)
        return outer.kind != LLM and self._parent_turns.get(inner.agent_run) == outer.agent_run

    def _wrappers(self, siblings: list[int], has_work: list[bool]) -> set[int]:
        """Steps with no AI work under them, at least half of whose time is filled by such work that began in them."""
        starts, ends = self._calls.starts, self._calls.ends
        working = [place for place in siblings if has_work[place]]
        began = [starts[place] for place in working]
        sums = [0.0, *accumulate(ends[place] - starts[place] for place in working)]
        return {
            place
            for place in siblings
            if not has_work[place]
            and 2 * (sums[bisect_left(began, ends[place])] - sums[bisect_left(began, starts[place])])
            >= ends[place] - starts[place]
        }


def covered_ms(intervals: Iterable[Interval]) -> float:
    """The time in at least one of the intervals."""
    total = reached = 0.0
    for start, end in sorted(intervals):
        if end > reached:
            total += end - max(start, reached)
            reached = end
    return total
