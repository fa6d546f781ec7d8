"""The test that `spanlane rerun --save` prints."""

import json
import re
from pathlib import Path

from spanlane.analysis.recording import Recording
from spanlane.normalize.messages import text_of

_LONGEST_ANSWER = 80


def test_to_paste(recording: Recording, path: Path | str) -> str:
    name = re.sub(r"\W+", "_", Path(path).stem, flags=re.ASCII).strip("_").lower().removeprefix("test_")
    parts = [part for call in recording.calls for said in call.reply for part in said["parts"]]
    tools = ", ".join(_literal(part["name"]) for part in parts if part["type"] == "tool_call")
    lines = [
        "import pytest",
        "",
        "",
        f"@pytest.mark.spanlane({_literal(Path(path).as_posix())})",
        f"def test_{name or 'saved_run'}(rerun):",
        "    run_your_app(rerun.input)  # Replace this with a call to your app.",
        f"    assert rerun.tools_called == [{tools}]",
    ]
    # The fixture's answer is the model's own last text, which the app may have changed before the run's span got it.
    answer = "\n".join(filter(None, (text_of(said) for call in recording.calls[-1:] for said in call.reply)))
    if len(answer) > _LONGEST_ANSWER:
        lines.append(f"    assert rerun.answer.startswith({_literal(answer[:_LONGEST_ANSWER])})")
    elif answer:
        lines.append(f"    assert rerun.answer == {_literal(answer)}")
    return "\n".join(lines) + "\n"


def _literal(text: str) -> str:
    """Python's own repr escapes all that could end the string or act on a terminal, but it prefers single quotes."""
    return json.dumps(text, ensure_ascii=False) if text.isprintable() and '"' not in text else repr(text)
