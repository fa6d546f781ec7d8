"""Read the release, tags and metadata that one record gives its run."""

from typing import Any

from spanlane.normalize.bookkeeping import FRAMEWORK_TAGS_BY_KEY, IS_FRAMEWORK_KEY, IS_FRAMEWORK_TAG
from spanlane.normalize.content import Content
from spanlane.normalize.model import LLM, Facts
from spanlane.normalize.record import Record
from spanlane.normalize.values import ABSENT, dumps, first_label, loads, loads_object, pruned

MAX_TAGS = MAX_KEYS = 50
MAX_NAME, MAX_VALUE = 200, 500
"""These count the characters of a tag or a key, and of a value."""


def read_dimensions(record: Record, content: Content, facts: Facts) -> None:
    """Each keeps one item and one character more than its limit, by which assembly knows that it was passed."""
    plan = content.plan
    if plan.fields.release:
        facts.release = facts.release or first_label(content.attributes, plan.fields.release)
    if plan.fields.tags:
        facts.tags = _tags(content)
    if plan.has_metadata:
        facts.metadata = _metadata(content, is_step=bool(record.parent_id) or facts.kind == LLM)


def _tags(content: Content) -> tuple[str, ...]:
    tags: dict[str, None] = {}
    for key in content.plan.fields.tags:
        sent = loads(content.attributes[key])
        for item in sent.split(",") if type(sent) is str else sent if type(sent) is list else ():
            tag = _text(item).strip()[: MAX_NAME + 1]
            if tag not in ABSENT and not IS_FRAMEWORK_TAG[tag] and tag != FRAMEWORK_TAGS_BY_KEY.get(key):
                tags[tag] = None
                if len(tags) > MAX_TAGS:
                    return tuple(tags)
    return tuple(tags)


def _metadata(content: Content, is_step: bool) -> tuple[tuple[str, str], ...]:
    plan = content.plan
    sent = [
        (name, loads(text) if (text := content.attributes[key])[:1] == '"' else text)
        for name, key, may_be_a_steps in plan.app_metadata_keys
        if not (is_step and may_be_a_steps)
    ]
    objects = [loads_object(content.attributes[key]) for key in plan.run_metadata_objects]
    for each in (*objects, content.metadata_object()):
        sent += [(name, value) for name, value in each.items() if not IS_FRAMEWORK_KEY[name]]
    metadata: dict[str, str] = {}
    for name, value in sent:
        if name and (text := _text(value)) not in ABSENT:
            metadata.setdefault(name[: MAX_NAME + 1], text[: MAX_VALUE + 1])
            if len(metadata) > MAX_KEYS:
                break
    return tuple(metadata.items())


def _text(value: Any) -> str:
    return value if type(value) is str else dumps(pruned(value))
