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
from bench.secret_forms import TUNED, TUNED_SHAPED, cases, depths, survives

_SCRUBBERS: dict[str, Callable[[str], str]] = {"today's rules": scrub_text, "format 1's rules": format_1.scrub_text}
_HOSTILE: tuple[str, ...] = (
    "password=",
    "token: a ",
    "://a:b",
    "sk-a-",
    "eyJaaaaaaaa-",
    'secret="\\',
    "password for ",
    "\\",
    "mysql ",
)
_HOSTILE += ("password,", "a,password\n", "key_", "secret_a_", "a:b@tcp(", "jdbc:", "zip -P ")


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
    sets = {"tuned": (TUNED, TUNED_SHAPED), "held-out": (held_out_forms.FORMS, held_out_forms.SHAPED)}
    for title, (forms, shaped) in sets.items():
        tried = [(secret, text) for secret, each in cases(forms, shaped, 0, scale(10)) for text in depths(each)]
        for rules, scrub in _SCRUBBERS.items():
            missed = sum(survives(secret, scrub(text)) for secret, text in tried)
            figures = {"forms": len(forms) + len(shaped), "% missed": 100 * missed / len(tried)}
            yield Row(f"Secrets in {title} forms, {rules}", figures)
    for title, texts in ordinary(scale(2000)).items():
        megabytes = sum(map(len, texts)) / 1e6
        for rules, scrub in _SCRUBBERS.items():
            hits = sum(len(re.findall(marks.PATTERN, scrub(text))) for text in texts)
            yield Row(f"False hits in {title}, {rules}", {"MB": megabytes, "hits": hits})
    for size in (scale(100_000), scale(1_000_000)):
        slowest = max(_seconds(piece * (size // len(piece))) for piece in _HOSTILE)
        yield Row(f"The slowest hostile text of {size:,} bytes", {"ms of CPU": 1000 * slowest})


def _seconds(text: str) -> float:
    began = time.process_time()
    scrub_text(text)
    return time.process_time() - began
