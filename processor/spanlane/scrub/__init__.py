"""Replace credentials in all text with marks, before anything is stored or logged.

One linear scan finds the places where a rule may apply, and only there are the rules tried. A mark adds no quote or
backslash, so JSON stays JSON, and scrubbing a scrubbed text changes nothing.
"""

from spanlane.scrub.attributes import scrub_attribute, scrub_long_attribute
from spanlane.scrub.scan import suspects
from spanlane.scrub.text import scrub_text

__all__ = ["scrub_attribute", "scrub_long_attribute", "scrub_text", "suspects"]
