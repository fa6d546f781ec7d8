"""No change to what spanlane makes of a recording goes unseen."""

from difflib import unified_diff
from itertools import islice

from recorded import CASES, each_case
from snapshot import SNAPSHOTS, path_of, snapshot


@each_case
def test_the_result_is_the_one_that_was_reviewed(case):
    before, now = path_of(case).read_text(encoding="utf-8"), snapshot(case)
    changes = "\n".join(islice(unified_diff(before.splitlines(), now.splitlines(), n=0, lineterm=""), 30))
    assert not changes, f"Run `make snapshots`, and read `git diff tests/snapshots` before you commit it.\n{changes}"


def test_each_snapshot_has_a_recording():
    assert set(SNAPSHOTS.iterdir()) == set(map(path_of, CASES))
