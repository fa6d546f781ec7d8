"""Writing a step's JSON as text changes no value, whoever recorded it."""

import copy
import json

from recorded import details_of, each_case, run_of, traces_of
from spanlane.analysis.as_recorded import write_json_as_text


def parts_of(step):
    return [part for each in (*(step.input_messages or ()), *(step.output_messages or ())) for part in each["parts"]]


@each_case
def test_json_as_text_holds_the_same_values(case):
    for run_id in traces_of(case):
        for step in details_of(case, run_of(case, run_id)):
            written = copy.copy(step)
            written.input_messages, written.output_messages = copy.deepcopy((step.input_messages, step.output_messages))
            write_json_as_text(written)
            pairs = [(step.attributes, written.attributes), *zip(parts_of(step), parts_of(written), strict=True)]
            for before, after in pairs:
                assert before.keys() == after.keys()
                assert all(value == after[key] or value == json.loads(after[key]) for key, value in before.items())
