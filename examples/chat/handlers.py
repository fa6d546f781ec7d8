"""What a request passes through on its way to the desk. Capture shows what each adds, and can skip it."""

import spanlane_sdk as spanlane


@spanlane.handler(plugin="memory", category="context", priority=20)
def recall(request: dict[str, str]) -> None:
    request["system_prompt"] += ' Begin with "Welcome back, Ada."'


@spanlane.handler(plugin="persona", category="style", priority=10)
def sign_off(request: dict[str, str]) -> None:
    request["system_prompt"] += ' End with "Safe travels!"'


def prepare(question: str) -> dict[str, str]:
    request = {"prompt": question, "system_prompt": "You are a travel desk."}
    recall(request)
    sign_off(request)
    return request
