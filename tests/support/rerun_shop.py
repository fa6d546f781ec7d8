"""A small agent that sends its trace with the SDK. Variables change what it does, and its tool leaves a mark."""

import json
import os
from pathlib import Path
from urllib.request import Request, urlopen

import spanlane_sdk as spanlane

QUESTION = "Refund A-1042, it's $(broken) \x1b[2J 坏了"
CALL = {"id": "call_1", "type": "function", "function": {"name": "refund", "arguments": '{"order": "A-1042"}'}}
SCRIPT = [{"role": "assistant", "content": None, "tool_calls": [CALL]}, {"role": "assistant", "content": "Refunded."}]


@spanlane.tool
def refund(order):
    Path("refunded").touch()
    return f"{order} is refunded"


def ask(messages):
    if "SHOP_RECORD" in os.environ:
        return SCRIPT[len(messages) // 2 - 1]
    body = json.dumps({"model": "gpt-4o-mini", "messages": messages}).encode()
    request = Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, {"Content-Type": "application/json"})
    with urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]


def main():
    spanlane.init("rerun-shop")
    question = os.environ.get("SPANLANE_RERUN_INPUT", QUESTION)
    messages = [
        {"role": "system", "content": os.environ.get("SHOP_PROMPT", "Be brief.")},
        {"role": "user", "content": question},
    ]
    with spanlane.run("chat", input=question) as run, spanlane.agent("clerk"):
        for _ in range(int(os.environ.get("SHOP_TURNS", 2))):
            with spanlane.llm("gpt-4o-mini", provider="openai", messages=messages) as call:
                reply = ask(messages)
                call.output([reply])
                call.usage(400, 50)
            messages.append(reply)
            for each in reply.get("tool_calls") or ():
                result = refund(**json.loads(each["function"]["arguments"]))
                messages.append({"role": "tool", "tool_call_id": each["id"], "content": result})
        run.output(reply["content"])
    spanlane.flush()
    print(run.run_id if "SHOP_RECORD" in os.environ else reply["content"])


if __name__ == "__main__":
    main()
