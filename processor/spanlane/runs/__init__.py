"""Pure functions over one run's spans. All logic that looks at more than one span is here, once.

`assemble` lists the passes in order. It links the spans into a `tree`, applies the `repairs`, finds the `agents`,
settles `outcomes` and `failures`, lists the `events`, adds `prices`, and last runs the rules in `findings`.
"""

from spanlane.runs.assemble import assemble

__all__ = ["assemble"]
