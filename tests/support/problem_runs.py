"""Runs with two known problems, for tests of what people see of them."""

import time

from spans import EPOCH, agent, new_id, send, tool

MARKUP = "<img src=x onerror=alert()> [bold]"


def send_run(server, app, release, start, name="refund", error=None):
    run = new_id()
    outcome = {"status": {"code": 2, "message": error}} if error else {}
    steps = [
        agent(run, 1, None, "clerk", start=start, attributes={"user.id": run}),
        tool(run, 2, 1, name, start=start, **outcome),
    ]
    send(server, steps, app=app, resource={"service.version": release})
    return run


def send_two_problems(server):
    """A new app, in whose second release `refund` fails in three runs of five, and `notify` in one."""
    app = f"shop-{new_id()[:8]}"
    for number in range(2):
        send_run(server, app, "1.0", number * 600)
    for number in range(3):
        send_run(server, app, "2.0", 3600 + number * 600, error=f"order {4100 + number} is locked")
    send_run(server, app, "2.0", 6000, "notify", f"bad template {MARKUP}")
    send_run(server, app, "2.0", 9000)
    server.settle()
    return app


def bring_back(server, app):
    """`refund` fails again, in a run that starts now."""
    send_run(server, app, "3.0", time.time() - EPOCH / 10**9, error="order 9999 is locked")
    server.settle()
