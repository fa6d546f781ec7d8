"""Handler capture as an admin sees it: each app's state, and the answers to commands."""

import time
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from spanlane.features.handlers.commands import BadCommand, Command
from spanlane.features.handlers.limits import Limits
from spanlane.features.handlers.model import CaptureRule, KnownHandler, Skip, only, served
from spanlane.features.handlers.rules import HandlerRules
from spanlane.features.handlers.snapshots import Capture, Snapshots


class AppCapture(Struct):
    app: str
    connected: int
    rules: list[CaptureRule]
    skips: list[dict[str, str | None]]
    handlers: list[dict[str, Any]]
    limits: Limits


class CaptureState(Struct):
    apps: list[AppCapture]
    captures: list[Capture]


def of_app(handler_rules: HandlerRules, limits: Limits, app: str) -> AppCapture:
    items = handler_rules.items(app)
    skips = [asdict(skip) for skip in only(Skip, items)]
    handlers = [asdict(handler) for handler in sorted(only(KnownHandler, items), key=lambda handler: handler.id)]
    return AppCapture(app, handler_rules.connected(app), served(items, time.time()), skips, handlers, limits)


def run_command(handler_rules: HandlerRules, snapshots: Snapshots, command: Command, apps: list[str]) -> str:
    """Return the answer to a command. `apps` are those that it may mean, and a change needs exactly one."""
    if len(apps) == 1:
        return _run_in_app(handler_rules, snapshots, command, apps[0])
    if apps and command.verb in ("status", "handlers"):
        return "\n\n".join(f"{app}:\n{_run_in_app(handler_rules, snapshots, command, app)}" for app in apps)
    if apps:
        raise BadCommand(f"Name the app. It is one of: {', '.join(apps)}")
    if command.verb == "status":
        return "Capture is off, and no app's SDK has connected yet."
    raise BadCommand("No app's SDK has connected yet. Start the app, or name it.")


def _run_in_app(handler_rules: HandlerRules, snapshots: Snapshots, command: Command, app: str) -> str:
    if command.verb == "clear":
        count = snapshots.clear(app, command.session)
        return f"Removed the snapshots of {count:,} {'run' if count == 1 else 'runs'}. The runs themselves stay."
    message, connected = handler_rules.obey(app, command), handler_rules.connected(app)
    if not connected and command.verb in ("status", "next", "on"):
        return f"{message}\nNo SDK of {app} is connected, so nothing is captured until one is."
    if command.verb == "status":
        return f"{message}\nSDKs of {app} connected: {connected}."
    return message
