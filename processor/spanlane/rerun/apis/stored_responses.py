"""OpenAI keeps the responses that it gave, so that a request may refer to them in place of repeating them."""

from typing import Any

from spanlane.normalize.messages import Json


class StoredResponses:
    """Each response is kept with only what its own request added, so a long conversation is held once."""

    def __init__(self) -> None:
        self._turns: dict[str, tuple[Any, list[Any]]] = {}
        self._items: dict[str, Json] = {}

    def remember(self, request: Json, response: Json) -> None:
        output = response.get("output") or []
        self._items.update((item["id"], item) for item in output if "id" in item)
        self._turns[response["id"]] = request.get("previous_response_id"), [*self._input_of(request), *output]

    def expand(self, request: Json) -> Json:
        """The request with all that it refers to written out. A response from before this run stays a reference."""
        turns = [self._input_of(request)]
        previous = request.get("previous_response_id")
        # The count ends the walk if a live provider repeats an id, which makes the chain a circle.
        while type(previous) is str and previous in self._turns and len(turns) <= len(self._turns):
            previous, items = self._turns[previous]
            turns.append(items)
        expanded = request | {"input": [item for items in reversed(turns) for item in items]}
        expanded.pop("previous_response_id", None)
        return expanded | {"previous_response_id": previous} if previous else expanded

    def _input_of(self, request: Json) -> list[Any]:
        items = request.get("input") or []
        if type(items) is not list:
            return [{"role": "user", "content": items}]
        return [
            self._items.get(str(item.get("id")), item)
            if type(item) is dict and item.get("type") == "item_reference"
            else item
            for item in items
        ]
