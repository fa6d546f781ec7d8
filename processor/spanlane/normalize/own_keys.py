"""The attributes of spanlane's own that the server also writes or looks for outside the normalizer."""

PREFIX = "spanlane.handler."
BEFORE, AFTER, LIMIT, HAS_SNAPSHOTS = (PREFIX + name for name in ("before", "after", "limit", "snapshots"))
SKILL, OUTCOME = "agent.skill", "spanlane.skill.outcome"
RERUN_OF, RERUN_ID, RERUN_APP, RERUN_LIVE = (f"spanlane.rerun.{name}" for name in ("of", "id", "app", "live"))
"""`spanlane rerun` puts these on the resource of the program that it runs."""
