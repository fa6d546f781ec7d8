"""Numbers are shown as they were recorded, and compared by their value."""

import pytest
from sketch import PRICES, TRACE, Sketch, agent, chat, spans_of, tool
from spanlane.runs import assemble


def event_data(*tops):
    [event] = [each for each in assemble(TRACE, "", spans_of(*tops), PRICES).events if each.debug_type == "tool_result"]
    return bytes(event.data).decode()


@pytest.mark.parametrize("recorded", ['{"total": 10.50}', '{"args": [], "kwargs": {"total": 10.50}}'])
def test_arguments_keep_their_spelling_outside_their_envelope(recorded):
    assert '"args":{"total":10.50}' in event_data(tool("refund", 0, 1, args=recorded))


def test_a_result_keeps_its_spelling_outside_its_envelope():
    assert '"result_summary":"[10.50,1E3]"' in event_data(tool("refund", 0, 1, result='{"result": [10.50, 1E3]}'))


def test_a_number_that_no_float_can_hold_stays_text():
    assert '"args":{"input":"[1.5e999]"}' in event_data(tool("refund", 0, 1, args="[1.5e999]"))


def test_a_loop_is_found_however_its_numbers_are_spelt():
    steps = []
    for n in range(4):
        steps += [
            chat(4 * n, 4 * n + 1),
            tool("refund", 4 * n + 2, 4 * n + 3, args=f'{{"total":10.5{"0" * n}}}', result="no"),
        ]
    assert "tool_loop" in [finding["kind"] for finding in Sketch(agent("desk", 0, 20, *steps)).run["findings"]]
