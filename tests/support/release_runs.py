"""Two releases of one app, of which the second is worse."""

import json

from spans import agent, event, llm, new_id, send, tool

MARKUP = "<img src=x>"
RUNS_A_RELEASE, CANCELLING = 120, 40


def send_two_releases(server):
    """Release 2 edits the prompt, and a third of its runs call a new tool and score badly. Returns the app."""
    app = f"shop-{new_id()[:8]}"
    for release, rule in enumerate(["Ask first.", "Act at once."], 1):
        items = []
        for n in range(RUNS_A_RELEASE):
            run, start = new_id(), (release * RUNS_A_RELEASE + n) * 10
            cancels = release == 2 and n % 3 == 0
            prompt = {"gen_ai.system_instructions": json.dumps([{"type": "text", "content": f"Sell hats. {rule}"}])}
            result = {"gen_ai.evaluation.name": "helpful", "gen_ai.evaluation.score.value": 0.1 if cancels else 0.9}
            score = event("gen_ai.evaluation.result", result, start)
            items += [
                agent(run, 1, None, "clerk", attributes={"user.id": f"u-{n}"}, start=start, end=start + 5),
                llm(run, 2, 1, attributes=prompt, start=start, events=[score]),
                tool(run, 3, 1, MARKUP if cancels else "look_up", start=start + 2),
            ]
        send(server, items, app=app, resource={"service.version": str(release)})
    server.settle()
    return app
