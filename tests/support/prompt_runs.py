"""Runs of one agent before and after its prompt was edited."""

import json

from spans import agent, llm, new_id, send

MARKUP = "<img src=x onerror=alert(1)>"


def send_two_versions(server):
    """Three runs refund up to $50. Two later ones refund up to $80, and one of those fails. Returns their app."""
    app, items = f"shop-{new_id()[:8]}", []
    for n, (user, limit) in enumerate([("Ana", 50), ("Bo Li", 50), ("Cy", 50), ("Di", 80), ("Ed", 80)]):
        run = new_id()
        system = f"Today is 2027-01-0{n + 1}. You are talking to {user}.\nRefund up to ${limit} at most. {MARKUP}"
        content = {
            "gen_ai.system_instructions": json.dumps([{"type": "text", "content": system}]),
            "gen_ai.tool.definitions": json.dumps([{"name": "refund", "description": "Pays back."}]),
        }
        status = {"code": 2 if user == "Ed" else 1}
        items += [agent(run, 1, None, "clerk", start=n, status=status), llm(run, 2, 1, attributes=content, start=n)]
    send(server, items, app=app)
    server.settle()
    return app
