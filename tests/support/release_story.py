"""Two releases of one app, up to the present, that give the views and alerts about change something to say."""

import time

from sketch import MS, ZERO, agent, chat, request, tool

APP = "shop"
OLD, NEW = "1.0", '2.0 "<b>\\'
SPENDER = 'big "spender" \\'


def _send(server, number, minutes_ago, release, user, scores, error=None, tokens=100, environment="production"):
    start = (time.time_ns() - ZERO) // MS - minutes_ago * 60_000
    judged = [
        ("gen_ai.evaluation.result", {"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": value})
        for name, value in scores.items()
    ]
    prompt = {
        "gen_ai.system_instructions": [{"type": "text", "content": "Be brief." if release == NEW else "Explain."}]
    }
    top = agent(
        "clerk",
        start,
        start + 100 + number,
        chat(start, start + 10, tokens=tokens, attributes=prompt, events=judged),
        tool("pay", start + 10, start + 20, error=error),
        attributes={"user.id": user} if user else {},
        error=error,
    )
    body = request(top, trace=f"d{number:031x}")
    named = {"service.name": APP, "service.version": release, "deployment.environment.name": environment}
    attributes = [{"key": key, "value": {"stringValue": text}} for key, text in named.items() if text]
    body["resourceSpans"][0]["resource"] = {"attributes": attributes}
    server.http.post("/v1/traces", json=body).raise_for_status()


def send_scored(server, number, minutes_ago, scores):
    _send(server, number, minutes_ago, NEW, None, scores)


def send_story(server):
    """The new release scores worse, fails in a new way, and has a user who spends six dollars."""
    for n in range(12):
        _send(server, n, 180 - n, OLD, f"user-{n % 3}", {"helpful": 0.9}, "Timeout" if n < 2 else None)
        _send(server, 20 + n, 20 - n, NEW, f"user-{n % 4}", {"helpful": 0.5}, "Refused" if n < 4 else None)
    _send(server, 40, 5, NEW, SPENDER, {"helpful": 0.6}, tokens=40_000_000)
    _send(server, 41, 200, None, None, {"helpful": 0.8})
    _send(server, 42, 4, "rehearsed", "tester", {"helpful": 0.0}, "Rehearsed", 40_000_000, "skill-test")
