"""Write every dashboard and the alert rules as JSON."""

import argparse
import importlib
import json
import pkgutil
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards import alerts, boards

parser = argparse.ArgumentParser(prog="python -m dashboards", description=__doc__)
parser.add_argument("folder", type=Path)
folder: Path = parser.parse_args().folder

documents: dict[str, object] = {"alerts.json": alerts.build()}
for module in pkgutil.iter_modules(boards.__path__):
    documents[f"json/{module.name}.json"] = importlib.import_module(f"{boards.__name__}.{module.name}").build()
(folder / "json").mkdir(parents=True, exist_ok=True)
for name, document in documents.items():
    text = json.dumps(document, cls=JSONEncoder, indent=2, sort_keys=True, ensure_ascii=False)
    (folder / name).write_text(text + "\n", encoding="utf-8")
