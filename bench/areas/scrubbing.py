"""The secrets that the scrubber misses, the ordinary text that it changes, and its CPU time. No server is needed."""

import random
import re
import sysconfig
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from spanlane.scrub import format_1, marks, scrub_text

from bench import held_out_forms
from bench.harness import Row, Scale
from bench.secret_forms import TUNED, depths, secrets, survives

_SCRUBBERS: dict[str, Callable[[str], str]] = {"today's rules": scrub_text, "format 1's rules": format_1.scrub_text}
_HOSTILE = ("password=", "token: a ", "://a:b", "sk-a-", "eyJaaaaaaaa-", 'secret="\\', "password for ", "\\", "mysql ")
_HOSTILE_TABLES = ("password,", "a,password\n")


def _sample(paths: list[Path], count: int) -> list[str]:
    chosen = random.Random(0).sample(sorted(paths), min(count, len(paths)))
    return [path.read_text("utf-8", "replace") for path in chosen if path.is_file()]


def ordinary(count: int) -> dict[str, list[str]]:
    """Up to so many files of each body of text. The few real credentials in them count as false hits too."""
    library, packages = Path(sysconfig.get_path("stdlib")), Path(sysconfig.get_path("purelib"))
    documents = [path for path in Path("/usr/share/doc").rglob("*") if path.suffix in ("", ".md", ".txt", ".html")]
    own = [path for path in library.rglob("*.py") if "site-packages" not in path.parts]
    return {
        "the standard library": _sample(own, count),
        "installed packages": _sample([*packages.rglob("*.py"), *packages.rglob("METADATA")], count),
        "the system's documents": _sample(documents, count),
    }


def measure(scale: Scale) -> Iterator[Row]:
    tuned = [(secret, form % secret) for secret in secrets(0, scale(10)) for form in TUNED]
    for title, plain in (("tuned", tuned), ("held-out", list(held_out_forms.cases(0, scale(10))))):
        cases = [(secret, text) for secret, each in plain for text in depths(each)]
        for rules, scrub in _SCRUBBERS.items():
            missed = sum(survives(secret, scrub(text)) for secret, text in cases)
            yield Row(
                f"Secrets in {title} forms, {rules}", {"cases": len(cases), "% missed": 100 * missed / len(cases)}
            )
    for title, texts in ordinary(scale(2000)).items():
        megabytes = sum(map(len, texts)) / 1e6
        for rules, scrub in _SCRUBBERS.items():
            hits = sum(len(re.findall(marks.PATTERN, scrub(text))) for text in texts)
            yield Row(f"False hits in {title}, {rules}", {"MB": megabytes, "hits": hits})
    for size in (scale(100_000), scale(1_000_000)):
        slowest = max(_seconds(piece * (size // len(piece))) for piece in _HOSTILE + _HOSTILE_TABLES)
        yield Row(f"The slowest hostile text of {size:,} bytes", {"ms of CPU": 1000 * slowest})


def _seconds(text: str) -> float:
    began = time.process_time()
    scrub_text(text)
    return time.process_time() - began
