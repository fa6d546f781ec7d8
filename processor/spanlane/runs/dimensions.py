"""A run's release, tags and metadata, from those of its spans. Where spans disagree, the one nearest the root wins."""

from operator import attrgetter

from spanlane.normalize.dimensions import MAX_KEYS, MAX_NAME, MAX_TAGS, MAX_VALUE
from spanlane.normalize.values import clip
from spanlane.runs.model import Run
from spanlane.runs.tree import Tree

_MESSAGE = (
    f"Some tags or metadata were cut. A run keeps {MAX_TAGS} tags and {MAX_KEYS} keys of up to {MAX_NAME} characters, "
    f"and {MAX_VALUE} characters of a value. The spans' attributes are whole."
)


def add_dimensions(tree: Tree, run: Run) -> None:
    app = tree.nodes[0].facts.service
    tags: dict[str, None] = {}
    metadata: dict[str, str] = {}
    cut_at = None
    givers = [node for node in tree.timeline if (facts := node.span.facts).release or facts.tags or facts.metadata]
    for node in sorted(givers, key=attrgetter("depth")):
        facts = node.span.facts
        # The version of a service that the app called is not the app's.
        if facts.release and not run.release and facts.service == app:
            run.release = facts.release
        for tag in facts.tags:
            if tag not in tags:
                has_room = len(tags) < MAX_TAGS
                if has_room:
                    tags[clip(tag, MAX_NAME)] = None
                if not has_room or len(tag) > MAX_NAME:
                    cut_at = cut_at or node
        for key, value in facts.metadata:
            if key not in metadata:
                has_room = len(metadata) < MAX_KEYS
                if has_room:
                    metadata.setdefault(clip(key, MAX_NAME), clip(value, MAX_VALUE))
                if not has_room or len(key) > MAX_NAME or len(value) > MAX_VALUE:
                    cut_at = cut_at or node
    run.tags, run.metadata = list(tags), metadata
    if cut_at:
        tree.find("metadata_cut", cut_at.span.span_id, _MESSAGE)
