"""What a fork must know of a provider's reply, plain or streamed, before the program may see it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from spanlane.normalize.messages import Json


@dataclass
class Said:
    tool_calls: list[Json] = field(default_factory=list)
    """These are parts in the normalizer's form."""
    issued: set[str] = field(default_factory=set)
    """These are the item ids and signatures that the provider will recognize in later requests."""
    response: Json | None = None
    """This is the Responses API's whole object, which a later request may name in place of its history."""


def read(api: str, content: bytes, streamed: bool) -> Said:
    """Raises ValueError if the reply doesn't have the API's form."""
    text = content.decode("utf-8-sig")
    documents = list(_events(text)) if streamed else [json.loads(text)]
    try:
        return {"chat": _chat, "responses": _responses, "messages": _messages}[api](documents)
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("it has another form") from error


def _events(text: str) -> Iterator[Json]:
    events = re.sub(r"\r\n?", "\n", text).split("\n\n")
    found = False
    for event in events:
        data = "\n".join(row.removeprefix("data:") for row in event.split("\n") if row.startswith("data:")).strip()
        if data and data != "[DONE]":
            found = True
            yield json.loads(data)
    if not found:
        raise ValueError("it is not a stream of events")


def _call(call_id: str | None, name: str, arguments: object) -> Json:
    if isinstance(arguments, str):
        with suppress(ValueError):  # A model may write arguments that are not JSON, and they stay text.
            arguments = json.loads(arguments or "{}")
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def _chat(documents: list[Json]) -> Said:
    calls: dict[tuple[int, int], dict[str, str]] = {}
    for choice in (choice for document in documents for choice in document.get("choices") or ()):
        message = choice.get("message") or choice.get("delta") or {}
        pieces = message.get("tool_calls") or []
        if message.get("function_call"):
            pieces = [*pieces, {"function": message["function_call"]}]
        for place, piece in enumerate(pieces):
            index = place if "message" in choice else piece.get("index", place)
            call = calls.setdefault((choice.get("index", 0), index), {"id": "", "name": "", "arguments": ""})
            function = piece.get("function") or piece.get("custom") or {}
            call["id"] = piece.get("id") or call["id"]
            call["name"] += function.get("name") or ""
            call["arguments"] += function.get("arguments") or function.get("input") or ""
    return Said([_call(call["id"], call["name"], call["arguments"]) for call in calls.values()])


def _responses(documents: list[Json]) -> Said:
    said = Said()
    items: dict[int, Json] = {}
    for document in documents:
        if "item" in document:
            items[document["output_index"]] = document["item"]
        elif "output" in (response := document.get("response") or document):
            said.response = response
            items.update(enumerate(response["output"]))
    said.issued = {item["id"] for item in items.values() if item.get("id")}
    said.tool_calls = [
        _call(item["call_id"], item.get("name") or item["type"], item.get("arguments", item.get("input")))
        for item in items.values()
        if "call_id" in item
    ]
    return said


def _messages(documents: list[Json]) -> Said:
    blocks: dict[int, Json] = {}
    for document in documents:
        if "content" in document:
            blocks.update(enumerate(document["content"]))
        elif document["type"] == "content_block_start":
            blocks[document["index"]] = document["content_block"]
        elif document["type"] == "content_block_delta":
            block = blocks[document["index"]]
            for key in document["delta"].keys() & {"partial_json", "signature"}:
                block[key] = block.get(key, "") + document["delta"][key]
    calls = [block for block in blocks.values() if block["type"] == "tool_use"]
    return Said(
        [_call(call["id"], call["name"], call.get("partial_json") or call["input"]) for call in calls],
        {block["signature"] for block in blocks.values() if block.get("signature")},
    )
