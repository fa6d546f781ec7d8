"""A program with the SDK's tools, from its trace to a rerun in which none of them acts."""

import json
import subprocess
import sys

PROGRAM = """
import json, os, openai, spanlane_sdk as spanlane
spanlane.init("rerun-tools")

@spanlane.tool
def look_up(order, connection):
    open("acted", "a")
    return {"total": 12}

@spanlane.tool
def refund(order):
    open("acted", "a")
    raise TimeoutError("the bank is slow")

@spanlane.tool
def write_log(text, connection):
    open("acted", "a")

def ask(messages):
    with spanlane.llm("gpt-4o-mini", provider="openai", messages=messages) as call:
        if "OPENAI_BASE_URL" in os.environ:
            said = openai.chat.completions.create(model="gpt-4o-mini", messages=messages).choices[0].message
            reply = said.model_dump(exclude_none=True)
        else:
            calls = [{"id": name, "function": {"name": name, "arguments": '{"order": 7}'}} for name in NAMES]
            reply = {"role": "assistant"} | ({"content": "Later."} if messages[1:] else {"tool_calls": calls})
        call.output([reply])
    return reply

NAMES = "look_up", "refund"
with spanlane.run("chat") as run, spanlane.agent("clerk"):
    messages = [{"role": "user", "content": "Refund order 7."}]
    messages.append(ask(messages))
    results = [f"The total is {look_up(7, object())['total']}."]
    try:
        refund(7)
    except TimeoutError as error:
        results.append(f"Failed: {error}")
    messages += [{"role": "tool", "tool_call_id": id, "content": text} for id, text in zip(NAMES, results)]
    assert write_log(ask(messages)["content"] + os.environ.get("SUFFIX", ""), object()) is None
spanlane.flush()
print(run.run_id)
"""


def test_results_exceptions_and_direct_calls_are_given_back(server, tmp_path):
    program = [sys.executable, "-c", PROGRAM]
    environment = {name: value for name, value in server.env.items() if not name.startswith("OPENAI_")}
    run_id = subprocess.check_output(program, env=environment, cwd=tmp_path, text=True).strip()
    server.settle()
    (tmp_path / "acted").unlink()

    def rerun(**more):
        command = [sys.executable, "-m", "spanlane", "rerun", run_id, "--tools", "recorded", "--json", "--", *program]
        return subprocess.run(command, env=environment | more, cwd=tmp_path, capture_output=True, text=True)

    done = rerun()
    assert (done.returncode, json.loads(done.stdout)["matched"]) == (0, 2), done.stderr
    assert "write_log was not run" in json.loads(rerun(SUFFIX="!").stdout)["divergence"]["reason"]
    assert not (tmp_path / "acted").exists()
