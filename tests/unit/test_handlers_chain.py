"""Reading a chain of snapshots: diffs, cuts and blame."""

import hashlib
import random
from itertools import pairwise

from hypothesis import assume, given, settings
from hypothesis import strategies as st
from patching import apply_json
from spanlane.features.handlers.blame import blame
from spanlane.features.handlers.chain import HandlerCall, Recorded, read_round
from spanlane.features.handlers.snapshot_diff import diff_snapshots, texts

LIMIT = 120
FAMILY = "👨‍👩‍👧"
words = st.lists(st.sampled_from(["a", "b ", "\n", "天气", FAMILY, "é", "the same words again "]), max_size=25).map(
    "".join
)
states = st.fixed_dictionaries(
    {
        "prompt": words,
        "contexts": st.lists(words | st.fixed_dictionaries({"role": st.sampled_from("uv"), "content": words})),
    }
)


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def cut(value, limit=LIMIT):
    if isinstance(value, dict):
        return {key: cut(inner, limit) for key, inner in value.items()}
    if isinstance(value, list):
        return [cut(inner, limit) for inner in value]
    return value if len(value) <= limit else {"$cut": value[:limit], "length": len(value), "hash": digest(value)}


def omitted(text):
    return {"$omitted": "size", "hash": digest(text)}


def step(name, before, after, status="ok", ms=1):
    return Recorded(HandlerCall(name, name, None, None, None, None, status, ms, None), before, after)


def chain(*snapshots):
    return [step(f"h{n}", *pair) for n, pair in enumerate(pairwise(snapshots), 1)]


def authors(steps, wanted=None):
    found = blame("hook", 1, steps, wanted)
    return [(s.text, s.handler if s.origin == "handler" else s.origin) for each in found for s in each.stretches]


def prose(seed, size, first=0x4E00):
    rng = random.Random(seed)
    return "".join(rng.choice([chr(first + rng.randrange(300))] * 9 + ["\n"] * (first == 0x4E00)) for _ in range(size))


def edits(before, after, op):
    changes = diff_snapshots(cut({"prompt": before}), cut({"prompt": after}))[1]
    return "".join(piece.text for change in changes for piece in change.pieces if piece.op == op)


@given(states, states)
def test_a_diff_applied_to_before_gives_after(before, after):
    assert apply_json(before, diff_snapshots(before, after)[1]) == after


@given(states, states, st.integers(1, 60))
def test_a_cut_neither_hides_a_change_nor_makes_one(before, after, limit):
    assert diff_snapshots(cut(before, limit), cut(after, limit))[0] == (before != after)
    assert diff_snapshots(cut(before, limit), cut(before, limit)) == (False, [])


@settings(max_examples=500)
@given(st.integers(0, 99), st.integers(1, 300), st.integers(0, 300), st.integers(1, 200), st.integers(0, 50))
def test_text_shifted_across_the_cut_is_neither_removed_nor_added(seed, size, at, extra, appended):
    text, inserted = prose(seed, size), prose(seed, extra, 0x6000)
    longer = text[:at] + inserted + text[at:] + "x" * appended
    assume(len(longer) > LIMIT)
    assert edits(text, longer, "removed") == edits(longer, text, "added") == ""
    if not appended:
        assert edits(text, longer, "added") in inserted
        assert edits(longer, text, "removed") in inserted
    if at + extra + 20 < min(LIMIT, size):
        assert edits(text, longer, "added").rstrip("x") == edits(longer, text, "removed").rstrip("x") == inserted


def test_a_repeated_phrase_does_not_turn_a_shift_into_a_deletion():
    phrase = "as the customer said before"
    text = prose(1, 15_000) + phrase + prose(2, 9000)
    longer = prose(3, 20_000 - len(phrase), 0x6000) + phrase + text
    (change,) = diff_snapshots(cut(text, 20_000), cut(longer, 20_000))[1]
    assert "removed" not in {piece.op for piece in change.pieces}


def test_a_change_beyond_the_cut_is_stated():
    text = prose(0, 200)
    (only,) = read_round("hook", 1, chain(cut({"prompt": text}), cut({"prompt": text[:-1] + "!"}))).steps
    assert (only.edit.fields, only.cut, only.edit.changes[0].cut) == (["prompt"], [["prompt"]], (200, 200))
    assert {piece.op for piece in only.edit.changes[0].pieces} == {"same"}


def test_omitted_snapshots_are_compared_by_hash():
    steps = chain({"prompt": "a"}, omitted("a"), omitted("a"), omitted("b"), {"prompt": "a, more"})
    assert [each.edit.changed for each in read_round("hook", 1, steps).steps] == [None, False, True, None]
    assert authors(steps) == [("a", "entry"), (", more", "unknown")]
    assert diff_snapshots({"$omitted": "size"}, {"$omitted": "size"}) == (None, [])


def test_a_cut_text_can_become_a_structure():
    steps = chain(cut({"prompt": "a" * 200}), {"prompt": {"text": "b"}})
    assert authors(steps) == [("b", "h1")]


def test_a_change_between_handlers_is_nobodys():
    steps = [
        step("first", {"prompt": "hi"}, {"prompt": "Think hi"}, ms=900),
        step("off", {"prompt": "Think hi there"}, None, "skipped"),
        step("last", {"prompt": "Think hi there"}, {"prompt": "Think hi there"}),
    ]
    found = read_round("hook", 1, steps)
    marks = [(each.slow, each.edit.changed, each.between and each.between.fields) for each in found.steps]
    assert marks == [(True, True, None), (False, False, ["prompt"]), (False, False, None)]
    assert authors(steps) == [("Think ", "first"), ("hi", "entry"), (" there", "between")]
    assert authors(steps, "k h") == [("k ", "first"), ("h", "entry")]


def test_the_summary_leaves_out_what_was_undone():
    steps = chain({"prompt": "a", "model": "x"}, {"prompt": "b", "model": "y"}, {"prompt": "a", "model": "y"})
    assert read_round("hook", 1, steps).changed_fields == ["model"]


def test_a_moved_message_keeps_its_author():
    old, new = {"role": "user", "content": "old"}, {"role": "system", "content": "new"}
    steps = chain({"contexts": [old]}, {"contexts": [old, new]}, {"contexts": [new, old]})
    assert authors(steps) == [("new", "h1"), ("old", "entry")]


@given(st.lists(states, min_size=2, max_size=4), st.integers(1, 300))
def test_stretches_tile_the_final_texts_in_utf_16(snapshots, limit):
    snapshots = cut(snapshots, limit)
    final = {tuple(path): text.shown for path, text in texts(snapshots[-1], []) if text.shown and path[-1] != "role"}
    found = blame("hook", 1, chain(*snapshots))
    assert {tuple(each.path): "".join(s.text for s in each.stretches) for each in found} == final
    for each in found:
        units = final[tuple(each.path)].encode("utf-16-le")
        assert all(units[2 * s.start : 2 * s.end].decode("utf-16-le") == s.text for s in each.stretches)
