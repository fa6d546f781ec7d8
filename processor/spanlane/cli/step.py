"""One step, printed whole."""

from typing import Any

from rich.text import Text

from spanlane.cli import units
from spanlane.cli.terminal import block, line, out, print_field, print_lines

_ROLE_STYLES = {"system": "magenta", "user": "cyan", "assistant": "green", "tool": "yellow"}
_INDENT = 12


def print_step(step: dict[str, Any]) -> None:
    print_lines(
        [Text("  ").join([line(step["name"], "bold"), units.status(step["status"]), line(step["span_id"], "cyan")])]
    )
    facts = {
        "kind": step["kind"],
        "agent": step["agent"],
        "model": step["model"],
        "tool": step["tool"],
        "started": units.moment(step["started_at"]),
        "duration": units.duration(step["duration_ms"]),
        "tokens": units.tokens(step["input_tokens"], step["output_tokens"], step["cached_input_tokens"]),
        "cost": units.step_cost(step),
        "error": step["error"],
        "inferred": step.get("error_inferred") and "The sender reported no failure, but the result is an error.",
    }
    for label, value in facts.items():
        if value and value != units.UNKNOWN:
            print_field(Text(label, "dim"), block(value), _INDENT)

    if reasons := step.get("read_as"):
        _print_heading("How it was read")
        print_lines(
            line(each["text"] + (f" (rule {each['name']})" if each["by"] == "rule" else "")) for each in reasons
        )
    if step["attributes"]:
        _print_heading("Attributes")
        _print_attributes(step["attributes"])
    for event in step["events"]:
        _print_heading(f"Event {event['name']}")
        _print_attributes(event["attributes"])
    if stack := step.get("stack"):
        _print_heading("Stack")
        print_lines([block(stack)])
    # Last, so that it is what remains on the screen.
    for side in ("input", "output"):
        title = _input_title(step) if side == "input" else "Output"
        if messages := step.get(f"{side}_messages"):
            _print_heading(title)
            for message in messages:
                _print_message(message)
        elif step[side] is not None:
            _print_heading(title)
            print_lines([block(step[side])])


def print_origin(step: dict[str, Any]) -> None:
    """The input and stack of the step where a run's failure began."""
    for title, text in (_input_title(step), step["input"]), ("Stack", step.get("stack")):
        if text:
            _print_heading(f"Where it began: {title}")
            print_lines([block(text)])


def _input_title(step: dict[str, Any]) -> str:
    source = step.get("input_from")
    return f"Input, as recorded on {source['name']}" if source else "Input"


def _print_heading(title: str) -> None:
    out.print()
    print_lines([line(title, "bold underline")])


def _print_attributes(attributes: dict[str, Any]) -> None:
    for key, value in sorted(attributes.items()):
        text = block(value) if isinstance(value, str) else line(value)
        print_lines([Text.assemble(line(key, "dim"), (" = ", "dim"), text)])


def _print_message(message: dict[str, Any]) -> None:
    role = str(message.get("role"))
    body = Text("\n").join(_part(part) for part in message.get("parts") or ())
    print_field(line(role, _ROLE_STYLES.get(role, ""), _INDENT - 1), body, _INDENT)


def _part(part: object) -> Text:
    match part:
        case {"type": "text", "content": content}:
            return block(content)
        case {"type": "reasoning", "content": content}:
            return block(content, "dim italic")
        case {"type": "tool_call", "name": name, **rest}:
            return Text.assemble("calls ", line(name, "yellow"), " ", line(rest.get("arguments") or ""))
        case {"type": "tool_call_response", "response": response}:
            return block(response)
    return line(part, "dim", 400)  # Media, whose bytes are of no use in a terminal.
