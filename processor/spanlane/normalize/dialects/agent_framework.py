"""Microsoft Agent Framework's workflows. An addressed message from a handoff executor is a handoff."""

from spanlane.normalize.dialect import Dialect
from spanlane.normalize.model import Facts
from spanlane.normalize.record import Record
from spanlane.normalize.values import label


def _classify(record: Record, facts: Facts) -> None:
    attributes = record.attributes
    if attributes.get("executor.type", "").startswith("Handoff"):
        facts.transfer_from = label(attributes.get("executor.id"))
    facts.addressee = label(attributes.get("message.destination_executor_id"))


DIALECT = Dialect(markers=("executor.type", "message.destination_executor_id"), classify=_classify)
