"""What goes wrong from one of an agent's prompts to the next: runaway growth, and edits that spoil the cache."""

from collections import defaultdict
from itertools import pairwise

from spanlane.normalize.digests import CACHEABLE_CHARACTERS, CACHEABLE_TOKENS, digest
from spanlane.normalize.model import FAILED, LLM
from spanlane.runs.tree import Node, Tree

_RISES = 3
_CHARACTERS_PER_TOKEN = 4
_STEEP_TOKENS, _STEEP_RATIO = 4000, 1.5
_LARGE, _LARGE_RATIO = 16_000, 5
_HUGE, _HUGE_RATIO = 100_000, 10
_CACHE_LIFE = 300 * 10**9
_SMALL_EDIT = 32
_NO_REQUEST = digest("")
"""An agent that speaks first has only its instructions for a prompt."""


def find_prompt_faults(tree: Tree) -> None:
    calls = [node for node in tree.timeline if node.kind == LLM and node.outcome != FAILED]
    if len(calls) < 2 or max(map(_size, calls)) < CACHEABLE_TOKENS:
        return
    threads: defaultdict[object, list[Node]] = defaultdict(list)
    for node in filter(_size, calls):
        threads[node.owner or node.parent, node.facts.agent, node.facts.model, _is_counted(node)].append(node)
    for calls in threads.values():
        if len(calls) > 1:
            _find_growth(tree, calls)
            _find_cache_break(tree, calls)


def _is_counted(call: Node) -> bool:
    return bool(call.usage and call.usage.input)


def _size(call: Node) -> int:
    """The prompt's tokens, which are estimated from its characters if the sender didn't count them."""
    return (call.usage and call.usage.input) or (call.facts.prompt_characters or 0) // _CHARACTERS_PER_TOKEN


def _find_growth(tree: Tree, calls: list[Node]) -> None:
    sizes = list(map(_size, calls))
    rising = steep = 0  # These say where each kind of stretch began.
    found = None
    for at in range(1, len(calls)):
        before, size = sizes[at - 1], sizes[at]
        if size < before or calls[at].start < calls[at - 1].end:
            rising = steep = at
        elif size - before < _STEEP_TOKENS and size < before * _STEEP_RATIO:
            steep = at
        for start, least, ratio in ((steep, _LARGE, _LARGE_RATIO), (rising, _HUGE, _HUGE_RATIO)):
            if at - start >= _RISES and size >= max(least, ratio * sizes[start]):
                found = start, at
    if found:
        start, end = found
        worst = max(range(start + 1, end + 1), key=lambda at: sizes[at] - sizes[at - 1])
        unit = "tokens"
        if not _is_counted(calls[0]):
            unit, sizes = "characters", [call.facts.prompt_characters or 0 for call in calls]
        tree.find(
            "context_growth",
            calls[worst].span.span_id,
            f"{calls[worst].actor}'s prompt grew from {sizes[start]:,} to {sizes[end]:,} {unit} over "
            f"{end - start + 1} model calls, most of all at this one (+{sizes[worst] - sizes[worst - 1]:,}). "
            "Shorten tool results, or summarize older messages.",
        )


def _find_cache_break(tree: Tree, calls: list[Node]) -> None:
    breaks = [(before, call, part) for before, call in pairwise(calls) if (part := _edited_part(before, call))]
    if breaks:
        before, call, part = breaks[0]
        again = f" It happened {len(breaks)} times." if len(breaks) > 1 else ""
        tree.find(
            "cache_break",
            call.span.span_id,
            f"{call.actor}'s {part} changed since its previous model call, so a prompt cache can't reuse that "
            f"call's {_size(before):,} tokens past the edit.{again} "
            "Keep the start of the prompt fixed, and put what changes, such as the time, last.",
        )


def _edited_part(before: Node, call: Node) -> str | None:
    """The part whose edit spoiled the cache. Another prompt altogether is no edit."""
    old, new = before.facts.prefix, call.facts.prefix
    if not (old and new and before.usage and call.usage and 0 <= call.start - before.end <= _CACHE_LIFE):
        return None
    read = call.usage.cache_read or 0
    if 2 * read >= _size(before):
        return None
    fell = 2 * read < (before.usage.cache_read or 0) + (before.usage.cache_write or 0)
    if read and not fell:
        return None
    longer = new.messages > old.messages
    if new.system != old.system:
        goes_on = call.owner is not None and longer and new.request == old.request
        alike = new.wording == old.wording or new.ending == old.ending
        edited = (goes_on and (alike or fell)) or (alike and abs(new.length - old.length) <= _SMALL_EDIT)
        return "system prompt" if edited and (fell or new.early != old.early) else None
    if old.request not in (new.request, _NO_REQUEST) and longer and (fell or new.length < CACHEABLE_CHARACTERS):
        asked = {each.id for each in before.facts.calls if each.name}
        if any(each.id in asked for each in call.facts.calls if not each.name):
            return "first message"
    return None
