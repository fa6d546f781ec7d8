"""Diffs can be applied, and never cut a visible character."""

import random
from itertools import accumulate

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from patching import apply_json, apply_text
from spanlane.analysis.diff import canonical, diff_json, diff_text
from spanlane.common.words import first_words, last_words, words
from spanlane.features.handlers.snapshot_diff import diff_snapshots
from spanlane.rerun.difference import Difference

FAMILY, COUPLE = "👨‍👩‍👧", "👨‍👩‍👦"
texts = st.lists(st.sampled_from([*"ab \n\r好👨‍́🇩🇪", FAMILY, "a long word", *"1.-'五カ"]), max_size=30).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.just(1.0) | texts,
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.sampled_from(["role", "type", "x"]), inner),
    max_leaves=15,
)


def edits(before, after):
    return [(piece.op, piece.text) for piece in diff_text(before, after) if piece.op != "same"]


@given(texts, texts, texts, texts)
def test_a_text_diff_gives_after_in_whole_graphemes(head, old, new, tail):
    before, after = head + old + tail + new, head + new + tail + old
    pieces = diff_text(before, after)
    assert apply_text(before, pieces) == after
    for whole, other in ((before, "added"), (after, "removed")):
        cut = [each for piece in pieces if piece.op != other for each in regex.findall(r"\X", piece.text)]
        assert cut == regex.findall(r"\X", whole)


@given(values, values, st.lists(values, max_size=5), st.randoms())
def test_a_json_diff_gives_after(old, new, shared, rng):
    mixed = rng.sample([new, *shared], len(shared) + 1)
    for before, after in ((old, new), ([old, *shared], mixed)):
        assert canonical(apply_json(before, diff_json(before, after))) == canonical(after)
    assert diff_json(old, old) == []


def test_every_character_that_joins_its_neighbour_stays_with_it():
    for text in (f"a{each}{each}\n" for each in map(chr, range(0x10000))):
        assert [each for word in words(text) for each in regex.findall(r"\X", word)] == regex.findall(r"\X", text)


@given(texts, texts, texts, texts)
def test_a_text_diff_keeps_words_whole(head, old, new, tail):
    before, after = head + old + tail, head + new + tail
    pieces = diff_text(before, after)
    for whole, other in ((before, "added"), (after, "removed")):
        cuts = accumulate(len(piece.text) for piece in pieces if piece.op != other)
        assert set(cuts) <= set(accumulate(map(len, words(whole))))


@pytest.mark.parametrize(
    ("frame", "old", "new"),
    [
        ("Refund up to {} dollars.", "fifty", "sixty"),
        ("The limit is {}.", "1500", "15000"),
        ('{{"price":{},"n":1}}', "10.50", "10.75"),
        ("It is {} outside", "-1,500", "1,500"),
        ("You {} refund", "can", "can't"),
        ("Верните {} рублей", "пятьдесят", "шестьдесят"),
        ("उसे {} दो", "पचास", "पचपन"),
        ("最多退款{}元。", "1500", "15000"),
        ("最多退款{}元。", "五十", "六十"),
        ("新しい{}を買う", "コンピューター", "コンバーター"),
        ("ราคา{}บาท", "๑๕๐", "๑๕๐๐"),
    ],
)
def test_words_and_numbers_change_whole(frame, old, new):
    for padding in ("", "Some more words. " * 20):
        before, after = (padding + frame.format(each) + padding for each in (old, new))
        assert edits(before, after) == [("removed", old), ("added", new)]
        (change,) = diff_snapshots(before, after)[1]
        assert [piece.text for piece in change.pieces if piece.op != "same"] == [old, new]


def test_an_excerpt_ends_between_words():
    assert (first_words("pay 15000 now", 6), last_words("pay 15000 now", 6)) == ("pay 15000…", "…15000 now")
    old, new = ("go;1234567;" + "x" * 22 + f";{n};" + "y" * 25 + ";7654321;end" for n in (1500, 15000))
    shown = Difference("it", old, new).sentence()
    assert shown.count(";7654321…") == shown.count("…1234567;") == 2


def test_only_the_edit_is_marked():
    assert edits(f"one\n我们 {FAMILY} here\n", f"one\n我们 {COUPLE} here\n") == [("removed", FAMILY), ("added", COUPLE)]
    assert edits("今天天气很好", "今天天气不好") == [("removed", "很"), ("added", "不")]
    assert edits("The quick fox", "Nothing alike!") == [("removed", "The quick fox"), ("added", "Nothing alike!")]


def test_components_are_added_removed_and_replaced():
    before = [{"role": "user", "text": "hi"}, {"role": "tool", "text": "x"}, {"role": "assistant", "text": "yes"}]
    after = [{"role": "user", "text": "hi!"}, before[2], {"role": "user", "text": "more"}]
    found = [(change.op, change.path) for change in diff_json(before, after)]
    assert found == [("replaced", [0, "text"]), ("removed", [1]), ("added", [2])]


def test_texts_past_the_limit_are_replaced_whole():
    before = f"a{random.Random(1).randbytes(500_000).hex(' ', 4)}a"
    after = before.replace("a", "z")
    assert edits(before, after) == [("removed", before), ("added", after)]
    assert edits(f"{before} {before}", f"{before} !{before}") == [("added", "!")]


def test_a_diff_of_another_text_is_refused():
    with pytest.raises(ValueError, match="another text"):
        apply_text("c", diff_text("a", "b"))
