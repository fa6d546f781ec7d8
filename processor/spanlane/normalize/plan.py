"""Where a span's facts are. It depends only on which keys the span has, so it is worked out once for each set."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from spanlane.common.memo import Memo
from spanlane.normalize.bookkeeping import IS_FRAMEWORK_KEY, STEP_KEYS
from spanlane.normalize.convention import FIELDS, POINTER, Fields, Keys
from spanlane.normalize.conventions import CONVENTIONS
from spanlane.normalize.frameworks import RULES
from spanlane.normalize.key_names import KeyNames, gaps_filled
from spanlane.normalize.pointers import attribute_of, expanded
from spanlane.normalize.rule import CLASSIFY, REFINE
from spanlane.normalize.usage import MEASURES, count_keys

Flat = list[Any]
"""Messages in order, each in its own shape, with the key of an attribute in place of each text."""

MAPPING = "your mapping"
"""The name of the user's own convention."""

_WRAPPERS = frozenset(("message", "message_content", "tool_call"))
_MAX_PATH = 12


class Plan:
    def __init__(self, shape: tuple[str, Keys]) -> None:
        scope, keys = shape
        present = set(keys)
        self.conventions = conventions = [each for each in CONVENTIONS if each.applies(scope, present)]
        self.has_pointers = False

        def held(candidates: Iterable[str]) -> Keys:
            candidates = [key for each in candidates for key in expanded(each, keys)]
            found = tuple(key for key in candidates if key in present or attribute_of(key) in present)
            self.has_pointers = self.has_pointers or not present.issuperset(found)
            return found

        found: defaultdict[str, Keys] = defaultdict(tuple)
        details: defaultdict[str, Keys] = defaultdict(tuple)
        for each in conventions:
            for name in FIELDS:
                if candidates := getattr(each.fields, name):
                    found[name] += held(candidates)
            for name, candidates in each.details.items():
                details[name] += held(candidates)
        self.kinds: list[tuple[str, Mapping[str, str]]] = [
            (key, meanings) for each in conventions for name, meanings in each.kinds.items() for key in held([name])
        ]
        self.labels_own_kinds = any(key != "gen_ai.operation.name" for key, _ in self.kinds)
        claimed = {key for each in (*found.values(), *details.values()) for key in each}
        self.names = KeyNames(keys, claimed, has_convention=bool(self.kinds))
        self.recognised = gaps_filled(found, self.names)
        """The fields whose keys are known only by their last words."""
        self.fields = fields = Fields(**found | self.recognised)
        self.details = dict(details)
        self.has_count_keys = any(getattr(fields, name) for name in MEASURES)
        self.counts = bool(self.has_count_keys or fields.usage)
        self.span_names = [name for each in conventions for name in each.span_names]
        if conventions and (own := conventions[0]).name == MAPPING:
            # Names are read before kinds, and single counts before an object of them. Ours must not win by that.
            if held(own.kinds):
                self.span_names = list(own.span_names)
            if held(own.fields.usage):
                self.fields = replace(
                    fields, input_tokens=held(own.fields.input_tokens), output_tokens=held(own.fields.output_tokens)
                )
        self.count_keys = count_keys(self.fields)
        self.flat_input = flat_shapes(keys, tuple(prefix for each in conventions for prefix in each.flat_input))
        self.flat_output = flat_shapes(keys, tuple(prefix for each in conventions for prefix in each.flat_output))

        prefixes = [prefix for each in conventions for prefix in each.metadata]
        self.metadata_objects, self.metadata_keys = _metadata_places(keys, prefixes)
        prefixes = [prefix for each in conventions for prefix in each.run_metadata]
        self.run_metadata_objects, of_the_run = _metadata_places(keys, prefixes)
        has_metadata = self.metadata_objects or self.metadata_keys or self.run_metadata_objects or of_the_run
        if not (has_metadata or self.labels_own_kinds):
            # An instrumentation that we don't know passes a framework's metadata on under names of its own.
            self.metadata_objects = self.names.metadata_objects
            self.metadata_keys = {name: key for key in keys if IS_FRAMEWORK_KEY[name := key.rpartition(".")[2]]}
        self.app_metadata_keys = [
            (name, key, name in STEP_KEYS and name not in of_the_run)
            for name, key in (self.metadata_keys | of_the_run).items()
            if not IS_FRAMEWORK_KEY[name] and key not in fields.tags
        ]
        """Each is a name, its attribute, and whether an instrumentation may have written it about one step."""
        self.has_metadata = bool(self.app_metadata_keys or self.metadata_objects or self.run_metadata_objects)
        self.has_dimensions = bool(fields.release or fields.tags or self.has_metadata)
        names = {each.name for each in conventions}
        rules = [each for each in RULES if each.applies(scope, names, self._may_have_metadata)]
        self.classifiers = [each for each in rules if each.stage == CLASSIFY]
        self.refiners = [each for each in rules if each.stage == REFINE]

    def _may_have_metadata(self, name: str) -> bool:
        return bool(self.metadata_objects) or name in self.metadata_keys


def _metadata_places(keys: Keys, prefixes: list[str]) -> tuple[list[str], dict[str, str]]:
    """The attributes that hold a JSON object of metadata, and the attribute of each name that has its own."""
    named = {key.removeprefix(prefix): key for prefix in reversed(prefixes) for key in keys if key.startswith(prefix)}
    return [key for key in keys if key + POINTER in prefixes], named


def flat_shapes(keys: Keys, prefixes: Keys) -> Flat:
    for prefix in prefixes:
        messages: defaultdict[int, dict[str | int, Any]] = defaultdict(dict)
        for key in keys:
            if key.startswith(prefix):
                index, inner = _paths[key[len(prefix) :]]
                if isinstance(index, int) and inner:
                    holder = messages[index]
                    for step in inner[:-1]:
                        if type(holder.get(step)) is not dict:
                            holder[step] = {}
                        holder = holder[step]
                    holder[inner[-1]] = key
        if messages:
            return [_with_lists(messages[index]) for index in sorted(messages)]
    return []


def _path(name: str) -> tuple[str | int, list[str | int]]:
    """The number of a message, and the way to one of its texts."""
    index, *path = (
        int(step) if step.isascii() and step.isdigit() and len(step) < 19 else step
        for step in name.split(".", _MAX_PATH)
    )
    return index, [step for step in path if step not in _WRAPPERS]


def _with_lists(value: Any) -> Any:
    if type(value) is not dict:
        return value
    if all(type(key) is int for key in value):
        return [_with_lists(value[index]) for index in sorted(value)]
    return {str(key): _with_lists(inner) for key, inner in value.items()}


_paths: Memo[str, tuple[str | int, list[str | int]]] = Memo(_path, lambda name: 200 + 2 * len(name))
PLANS: Memo[tuple[str, Keys], Plan] = Memo(Plan, lambda shape: 1000 + 2 * sum(map(len, shape[1])), 4 << 20)
