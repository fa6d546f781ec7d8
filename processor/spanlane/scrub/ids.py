"""An id as its owner knows it may have been stored in another form."""

from spanlane.normalize.values import label
from spanlane.scrub import format_1
from spanlane.scrub.text import scrub_text


def stored_forms(given: str) -> list[str]:
    """As it is stored today, as it was given, and as format 1 stored it. Most ids have one form."""
    forms = scrub_text(given), given, format_1.scrub_text(given)
    # A long id is cut short after it is scrubbed.
    return list(dict.fromkeys(label(form) or form for form in forms))


def shared_form(given: str) -> str | None:
    """The form in which format 1 stored this id, if it stored other ids in the same form."""
    old = format_1.scrub_text(given)
    return label(old) if old != given else None
