"""Store a log event under the run and the step that it stands for.

The ids follow from the record alone, so neither the order of arrival nor a repeat changes them. The ids that it was
sent with are kept in `trace_state`, which a log record doesn't otherwise have.
"""

from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from spanlane.normalize.event_senders.sender import SENDER_OF_SCOPE, Keys
from spanlane.normalize.record import NO_TRACE, Record
from spanlane.normalize.values import ABSENT

_WITHHELD = ABSENT | {"<REDACTED>"}


def value_of(record: Record, keys: Keys) -> str:
    return next((text for key in keys if (text := record.attributes.get(key, "")) not in _WITHHELD), "")


def file_event(log: Record) -> None:
    sender = SENDER_OF_SCOPE[log.origin.scope.name]
    if sender is None:
        return
    trace_id, span_id = log.trace_id, log.span_id
    is_step = sender.step_of(log) is not None
    if trace_id == NO_TRACE or not sender.traces_are_runs:
        session, prompt = value_of(log, sender.session), value_of(log, sender.prompt)
        if not session or (sender.prompt and not prompt and not is_step):
            return
        if sender.prompt_suffix:
            prompt = sender.prompt_suffix.sub("", prompt)
        log.trace_id, log.span_id = xxh3_128_hexdigest(f"{sender.agent}\n{session}\n{prompt}".encode()), ""
    elif not is_step:
        return
    if is_step:
        log.span_id = xxh3_64_hexdigest(f"{log.trace_id} {log.start} {log.end} {log.fingerprint}".encode())
    log.trace_state = f"{trace_id}-{span_id}"


def is_filed(log: Record) -> bool:
    return bool(log.trace_state)


def sent_ids(log: Record) -> tuple[str, str]:
    """The trace id and the span id that a log record arrived with. Either may be empty."""
    trace_id, _, span_id = log.trace_state.partition("-") if is_filed(log) else (log.trace_id, "", log.span_id)
    return "" if trace_id == NO_TRACE else trace_id, span_id
