"""Run one target under atheris, given TARGET SECONDS FOLDER. It goes on past a fault, and keeps one input of each."""

import logging
import sys
import traceback
from pathlib import Path

import atheris
from mutate import mutate

with atheris.instrument_imports(include=["spanlane"], exclude=["spanlane.store"], enable_loader_override=False):
    import targets

from seeds import SEEDS

name, seconds, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])


class Reraise(logging.Handler):
    """The normalizer logs what it can't read and carries on. Here that is a fault."""

    def emit(self, record):
        if record.exc_info:
            raise record.exc_info[1]


def run(data):
    try:
        getattr(targets, name)(data)
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        path = folder / f"fault-{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
        if not path.exists():
            path.write_bytes(data)
            path.with_suffix(".txt").write_text(traceback.format_exc(-8), "utf-8", "replace")


logging.getLogger("spanlane").addHandler(Reraise())
corpus = folder / "corpus"
corpus.mkdir()
for number, seed in enumerate(SEEDS[name]()):
    (corpus / str(number)).write_bytes(seed)
flags = [f"-max_total_time={seconds}", "-timeout=10", "-max_len=65536", "-print_final_stats=1"]
atheris.Setup([name, str(corpus), f"-artifact_prefix={folder}/fault-", *flags], run, custom_mutator=mutate)
atheris.Fuzz()
