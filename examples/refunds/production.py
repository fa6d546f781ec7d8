"""Play production: handle five tickets with a scripted model, and send their traces to spanlane."""

import os
from contextlib import suppress

from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from examples.refunds.app import agent, handle, start_tracing

PLAIN = '{"refunded": true}'
FENCED = f"```json\n{PLAIN}\n```"
ANSWERS = {"A-1": PLAIN, "A-2": FENCED, "A-3": FENCED, "A-4": PLAIN, "A-5": FENCED}


def scripted(order: str) -> FunctionModel:
    def reply(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("refund", {"order": order})], finish_reason="tool_call")
        return ModelResponse([TextPart(ANSWERS[order])], finish_reason="stop")

    return FunctionModel(reply, model_name="gpt-4o-mini")


def main() -> None:
    url = os.environ.get("SPANLANE_URL", "http://127.0.0.1:4318")
    start_tracing(f"{url}/v1/traces")
    for order in ANSWERS:
        with agent.override(model=scripted(order)), suppress(ValueError):
            handle(f"My order {order} arrived broken.")


if __name__ == "__main__":
    main()
