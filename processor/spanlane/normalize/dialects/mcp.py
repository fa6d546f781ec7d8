"""The Model Context Protocol's spans. Client and server each record a call; assembly counts it once."""

from spanlane.normalize.dialect import Dialect
from spanlane.normalize.model import STEP, TOOL, Facts
from spanlane.normalize.record import Record
from spanlane.normalize.values import label


def _classify(record: Record, facts: Facts) -> None:
    if record.attributes["mcp.method.name"] != "tools/call":
        facts.kind = STEP
    elif tool := label(record.attributes.get("gen_ai.tool.name") or record.name.partition("tools/call ")[2]):
        facts.kind, facts.tool = TOOL, tool


DIALECT = Dialect(markers=("mcp.method.name",), classify=_classify)
