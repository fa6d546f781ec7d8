"""The variables that give a program its input, and keep providers' keys from it."""

from collections.abc import Mapping
from pathlib import Path

INPUT = "SPANLANE_RERUN_INPUT"
INPUT_FILE = "SPANLANE_RERUN_INPUT_FILE"
MAX_INPUT_BYTES = 100_000
"""Linux refuses to start a program with a variable of more than 128 KiB."""

_PROVIDER_KEYS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_API_KEY",
    "AZURE_OPENAI_AD_TOKEN",
    "AZURE_OPENAI_API_KEY",
    "DEEPSEEK_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "OPENAI_ADMIN_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "TOGETHER_API_KEY",
    "XAI_API_KEY",
)
_WITHHELD = "withheld-by-spanlane-rerun"
_SHORTEST_KEY = 20
"""Local models take keys such as `none`, and another variable with that value is no copy of a secret."""


def for_input(text: str | None, folder: Path) -> dict[str, str]:
    """Write the input to a file in the folder, and give it in a variable too if one can hold it."""
    if text is None:
        return {}
    data = text.encode(errors="replace")
    path = folder / "input.txt"
    path.write_bytes(data)
    return {INPUT_FILE: str(path)} | ({INPUT: data.decode()} if fits(text) else {})


def fits(text: str) -> bool:
    return "\0" not in text and len(text.encode(errors="replace")) <= MAX_INPUT_BYTES


def without_keys(base: Mapping[str, str]) -> dict[str, str]:
    """A placeholder for each provider's key and each copy of one. A `.env` file would fill in a key that was unset."""
    keys = {base[name] for name in _PROVIDER_KEYS if len(base.get(name, "")) >= _SHORTEST_KEY}
    return {name: _WITHHELD for name, value in base.items() if (name in _PROVIDER_KEYS and value) or value in keys}


def without_proxy(base: Mapping[str, str]) -> dict[str, str]:
    """Keep requests for the stand-in away from a proxy, which can't reach it and would see their text."""
    given = base.get("no_proxy") or base.get("NO_PROXY") or ""
    hosts = given if given == "*" else ",".join(filter(None, [given, "127.0.0.1"]))
    return {"NO_PROXY": hosts, "no_proxy": hosts}
