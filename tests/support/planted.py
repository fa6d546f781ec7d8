"""Seeded conversations with a library's agent, some with one planted fault each, and a record of which have which."""

import json
import random

from spans import agent, llm, tool

WORDS = ["atlas", "birds", "comets", "dunes", "engines", "ferns", "glaciers", "harbours"]
TOOLS = [
    {
        "type": "function",
        "name": name,
        "parameters": {"type": "object", "properties": {"book": {"type": "string"}}, "required": ["book"]},
    }
    for name in (
        "search",
        "read_log",
        "job_status",
        "renew",
        "reserve",
        "pay_fine",
        "locate",
        "order",
        "scan",
        "shelve",
    )
]


class Conversation:
    """One run. Each model call is sent the whole history, as real ones are."""

    def __init__(self, chance, start):
        self.chance, self.start, self.now = chance, start, start
        self.id, self.spans = f"{chance.getrandbits(128):032x}", []
        self.history = [_said("user", f"Have you any books on {chance.choice(WORDS)}?")]

    def book(self):
        return f"{self.chance.choice(WORDS)}-{self.chance.randrange(10**6)}"

    def call(self, name, result, arguments=None, recorded="span", **fields):
        """`recorded` says where the result is: on the tool's "span", only in the next "prompt", or "no span" at all."""
        arguments = {"book": self.book()} if arguments is None else arguments
        call_id, result = f"call_{len(self.spans)}", result if type(result) is str else json.dumps(result)
        self._reply([{"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}], "tool_call")
        attributes = {"gen_ai.tool.call.id": call_id, "gen_ai.tool.call.arguments": json.dumps(arguments)}
        if recorded == "span":
            attributes["gen_ai.tool.call.result"] = result
        if recorded != "no span":
            self._add(tool, name, attributes=attributes, **fields)
        answer = {"type": "tool_call_response", "id": call_id, "response": result}
        self.history.append({"role": "tool", "parts": [answer]})

    def finish(self, reason="stop"):
        self._reply(_said("assistant", "All done.")["parts"], reason)
        user = {"user.id": f"reader-{self.chance.randrange(30)}"}
        return [*self.spans, agent(self.id, 1, None, "librarian", attributes=user, start=self.start, end=self.now)]

    def _reply(self, parts, reason):
        reply = {"role": "assistant", "parts": parts}
        attributes = {
            "gen_ai.input.messages": json.dumps(self.history),
            "gen_ai.output.messages": json.dumps([reply | {"finish_reason": reason}]),
            "gen_ai.tool.definitions": json.dumps(TOOLS),
        }
        self._add(llm, "gpt-4o", tokens=(200 + 40 * len(self.history), 20), attributes=attributes)
        self.history.append(reply)

    def _add(self, make, name, **fields):
        end = self.now + self.chance.uniform(0.1, 2)
        self.spans.append(make(self.id, len(self.spans) + 2, 1, name, start=self.now, end=end, **fields))
        self.now = end + 0.01


def _said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def healthy_work(run):
    """Much of this looks like a fault at a glance."""
    for choice in run.chance.sample(range(6), run.chance.randint(1, 4)):
        if choice == 0:
            run.call("search", {"error": None, "results": [run.book()]})
        elif choice == 1:
            run.call("search", f"Error handling in practice, shelf {run.book()}")
        elif choice == 2:
            run.call("read_log", f"09:14 Error: {run.book()} was scanned twice")
        elif choice == 3:
            run.call("job_status", {"job": run.book(), "status": "failed", "error": "The van broke down"})
        elif choice == 4:
            job = {"book": run.book()}
            for state in "queued", "queued", "done":
                run.call("job_status", {"status": state}, job)
        else:
            for _ in range(5):
                run.call("search", {"results": []})


def _error_text(run):
    run.call("renew", f"Error: loan {run.chance.randrange(10**5)} is overdue by {run.chance.randint(1, 90)} days")


def _other_error_of_that_tool(run):
    run.call("renew", f"Error: '{run.chance.choice(WORDS)}' is reserved by another reader")


def _error_object_in_the_prompt(run):
    run.call("reserve", {"error": {"code": "gone", "message": f"{run.book()} was withdrawn"}}, recorded="prompt")


def _same_error_twice(run):
    fine = {"book": run.book()}
    declined = {"content": [{"type": "text", "text": f"Card declined for ${run.chance.uniform(1, 30):.2f}"}]}
    for _ in range(2):
        run.call("pay_fine", declined | {"isError": True}, fine)


def _long_traceback_with_no_span(run):
    frames = "".join(f'  File "shelves.py", line {n}, in find\n    walk()\n' for n in range(run.chance.randint(1, 40)))
    run.call("locate", f"Traceback (most recent call last):\n{frames}KeyError: '{run.book()}'", recorded="no span")


def _stated_failure(run):
    message = f"No answer from 10.0.{run.chance.randrange(256)}.7 after {run.chance.randint(1, 30)}s"
    run.call("order", "Sorry, that failed.", status={"code": 2, "message": message})


def _loop(run):
    same = {"book": run.book()}
    for _ in range(run.chance.randint(4, 7)):
        run.call("scan", "Place the book on the glass.", same)


def _broken_arguments(run):
    run.call("shelve", "Shelved.", {"title": run.book()})


def _cut_off(_):
    return "length"


FAULTS = [
    _error_text,
    _other_error_of_that_tool,
    _error_object_in_the_prompt,
    _same_error_twice,
    _long_traceback_with_no_span,
    _stated_failure,
    _loop,
    _broken_arguments,
    _cut_off,
]
"""Each adds its calls to a run, and may return the finish reason of the run's last reply."""


def traffic(seed, healthy, each_fault):
    """Return the spans, and the ids of the runs that have each fault, by its name."""
    chance = random.Random(seed)
    plan = [None] * healthy + FAULTS * each_fault
    chance.shuffle(plan)
    spans, planted = [], {}
    for number, fault in enumerate(plan):
        run = Conversation(chance, 60 * number)
        healthy_work(run)
        spans += run.finish((fault and fault(run)) or "stop")
        if fault:
            planted.setdefault(fault.__name__.strip("_"), set()).add(run.id)
    return spans, planted
