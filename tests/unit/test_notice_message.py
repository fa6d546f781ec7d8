"""Whatever a sender names things, a post stays plain text of a bounded size."""

import json

from hypothesis import given
from hypothesis import strategies as st
from spanlane.features.problems.message import News, compose
from spanlane.store.problem_sightings import History

TEXTS = st.lists(st.text(max_size=5) | st.sampled_from(["<!channel>", "<https://a|b>", "\n• ", "x" * 500])).map("".join)


@given(TEXTS, st.integers(1, 150), st.booleans())
def test_senders_text_adds_no_markup_and_no_line(text, count, with_text):
    problem = History("a" * 12, text, "tool_error", f"private {text}", text, 2, 1, 0, text, "b" * 32, "c" * 16)
    body = compose([News("new", problem)] * count, with_text, None)
    assert not {"<", ">"} & set(body["text"])
    assert len(body["text"].splitlines()) == 1 + min(count, 11)
    assert len(body["text"]) < 40_000  # Slack cuts a message there.
    assert (body["new"], len(body["problems"])) == (count, min(count, 100))
    assert ("private" in json.dumps(body)) == with_text
