"""Find what a retriever or a reranker was asked, and the documents that it returned."""

from typing import Any

from spanlane.normalize.content import Content
from spanlane.normalize.messages import Json, pick
from spanlane.normalize.plan import flat_shapes
from spanlane.normalize.values import dumps, first, loads

_QUERIES = ("gen_ai.retrieval.query.text", "reranker.query")
_LISTS = ("gen_ai.retrieval.documents", "retrieval.documents")
_FLAT = ("retrieval.documents.", "reranker.output_documents.")
_EVENTS = ("db.query.result", "db.search.result")
"""OpenLLMetry adds one such event for each hit in a vector store."""
_HOLDERS = ("documents", "output", "outputs", "nodes", "results")
_WRAPPERS = ("document", "node", "kwargs")
_TEXTS = ("content", "page_content", "pageContent", "text", "document", "entity")


def query_of(content: Content) -> str | None:
    return first(content.attributes, tuple(key for key in _QUERIES if key in content.attributes))


def stated_documents(content: Content) -> list[Json]:
    """The documents in attributes or events that a convention keeps for them."""
    attributes = content.attributes
    listed = loads(first(attributes, tuple(key for key in _LISTS if key in attributes)) or "")
    raws = listed if type(listed) is list else list(map(content.unflatten, flat_shapes(tuple(attributes), _FLAT)))
    hits = (event for event in content.events if event.name in _EVENTS)
    raws = raws or [{key.rpartition(".")[2]: text for key, text in hit.attributes.items()} for hit in hits]
    return list(filter(None, map(_document, raws)))


def returned_documents(output: str | None) -> list[Json]:
    """The documents in a retriever's return value, which is where MLflow, LangSmith and Langfuse have them."""
    value = loads(output or "")
    if type(value) is dict:
        value = pick(value, *_HOLDERS)
    documents = list(map(_document, value)) if type(value) is list else []
    return documents if all("content" in each for each in documents) else []


def _document(raw: Any) -> Json:
    """Return a document with whichever of `id`, `score`, `distance`, `content` and `metadata` were recorded."""
    if type(raw) is not dict:
        return {"content": raw if type(raw) is str else dumps(raw)}
    for key in _WRAPPERS:
        if type(inner := raw.get(key)) is dict:
            raw = raw | {key: None, "id": None} | inner
    text, metadata = pick(raw, *_TEXTS), raw.get("metadata")
    found = {
        "id": pick(raw, "id", "id_"),
        "score": _number(raw.get("score")),
        "distance": _number(raw.get("distance")),
        "content": text if text is None or type(text) is str else dumps(text),
        "metadata": (loads(metadata) if type(metadata) is str else metadata) or None,
    }
    return {key: value for key, value in found.items() if value is not None}


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None
