"""A refund desk with a bug, which docs/rerun.md finds and fixes."""

import json
import os

from opentelemetry import trace
from pydantic_ai import Agent

agent = Agent(
    "openai-chat:gpt-4o-mini",
    name="refunds",
    instructions='You are the refund desk. Answer in JSON, as {"refunded": true}.',
    defer_model_check=True,
)


@agent.tool_plain
def refund(order: str) -> str:
    """Pay an order back."""
    print(f"Paying back {order}.")
    return f"{order} is paid back"


def handle(ticket: str) -> bool:
    with trace.get_tracer("refunds").start_as_current_span("handle ticket"):
        reply = agent.run_sync(ticket).output
        return bool(json.loads(reply)["refunded"])


if __name__ == "__main__":
    print(handle(os.environ["SPANLANE_RERUN_INPUT"]))
