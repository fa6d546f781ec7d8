"""A chat bot on the SDK. It answers each line of input, a session and a message, with a run id and a reply."""

import json
import sys
from dataclasses import dataclass, field

import spanlane_sdk as spanlane

spanlane.init(sys.argv[1])


@dataclass
class Request:
    prompt: str
    system_prompt: str = "You help with orders."
    contexts: list = field(default_factory=list)


@spanlane.handler(plugin="memory", category="memory", priority=30)
def recall(request) -> None:
    request.contexts.append({"role": "user", "content": "I live in <b>Oslo</b> 👨‍👩‍👧"})
    request.prompt = f"[customer 👨‍👩‍👧] {request.prompt}"


@spanlane.handler(plugin="pirate", category="persona", priority=20)
def persona(request) -> None:
    request.prompt += " Answer like a pirate."
    request.system_prompt += "\nNever apologise."


@spanlane.handler(plugin="<i>audit</i>", priority=10)
def watch(request) -> None:
    pass


for line in sys.stdin:
    session, message = json.loads(line)
    with spanlane.run("chat", session_id=session, input=message) as run:
        request = Request(message)
        recall(request)
        persona(request)
        request.system_prompt += "\nBe brief."
        watch(request)
        with spanlane.llm("gpt-4o-mini", provider="openai", messages=request.prompt) as call:
            reply = "Arr, it sailed." if "pirate" in request.prompt else "It has shipped."
            call.output(reply)
    print(json.dumps([run.run_id, reply]), flush=True)
