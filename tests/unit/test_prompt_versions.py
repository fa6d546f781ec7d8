"""A prompt's version follows its author's edits, and nothing that is filled in for each call."""

import json
from collections import defaultdict

import pytest
from recorded import details_of, each_case, run_of, traces_of
from sketch import PRICES
from spanlane.analysis.prompt_diff import layers_of, prompt_of, version_call
from spanlane.ingest.prepare import prepare
from spanlane.normalize.prompt_text import authored
from spanlane.runs import assemble
from spans import agent, as_json, llm, new_id, request

RULES = "You work for a shop. Refund up to $50. We are open 09:00-17:00, Monday to Friday."


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("Today is {}.", "Saturday, January 2, 2027", "Monday, March 15, 2027"),
        ("Today is {}.", "Saturday", "Monday"),
        ("Current time: {}", "2027-01-02T20:13:10.123Z", "2027-02-11T08:00:00Z"),
        ("The time is {}.", "9:05 AM", "11:30 PM"),
        ("Date: {}", "02/01/2027", "15 March 2027"),
        ("Session {}.", "3f2b8c1e-0a4d-4c6b-9e1f-2a3b4c5d6e7f", "00000000-aaaa-4c6b-9e1f-2a3b4c5d6e70"),
        ("It concerns order {}.", "A-1042", "B-77120"),
        ("user_id: {}", "u-7", "bob"),
        ("You are talking to {}. Be kind.", "Ana María López", "Bo"),
        ("The customer's name is {}, so use it.", "Zoë O'Neil", "Li"),
        ("You are helping {}.", "Ann (ann@example.com)", "Raj Patel (r.p@mail.example.org)"),
        ("<context>\n{}\n</context>\nBe brief.", "Returns take 5 days.", "Boots\n\ncost $90."),
        ("Use the <docs> tags.\n<docs>{}</docs>", "One.", "Two."),
        ("Context:\n{}\n\nAnswer briefly.", "Returns take 5 days.", "Boots\n\ncost $90."),
        ("## Retrieved documents\n{}\n## Tone\nWarm.", "[1] a", "[1] b\n[2] c"),
        ("Use the following articles to answer: {}", "One.", "Two.\nThree."),
    ],
)
def test_what_is_filled_in_is_no_edit(template, one, other):
    first, second = (authored(f"{RULES}\n{template.format(value)}") for value in (one, other))
    assert first == second
    assert first != authored(f"{RULES.replace('$50', '$80')}\n{template.format(one)}")


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("We are open {}.", "09:00-17:00", "09:00-18:00"),
        ("We are open Monday to {}.", "Friday", "Saturday"),
        ("Use at most {} tokens.", "100000", "200000"),
        ("Give each customer {} tries.", "3", "5"),
        ("You are {}.", "Ada", "Max"),
        ("If the user is {}, apologise.", "angry", "confused"),
        ("<context>a</context>\nBe {}.", "brief", "thorough"),
        ("Use the <context> tags {}.\n<context>a</context>", "first", "last"),
        ("Context:\na\n\nAnswer in {}.", "French", "German"),
        ("## Context\nWe sell {}.", "boots", "hats"),
    ],
)
def test_an_edit_is_kept(template, one, other):
    assert authored(template.format(one)) != authored(template.format(other))


def versions_of(attributes, system=RULES, tools=()):
    run = new_id()
    content = {
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": system}]),
        "gen_ai.tool.definitions": json.dumps([{"name": name, "description": text} for name, text in tools]),
    }
    items = [agent(run, 1, None, "clerk"), llm(run, 2, 1, attributes=content | attributes)]
    return assemble(run, "", prepare(as_json(request(items)), "traces", True, "")[0].spans, PRICES).run.prompts


@pytest.mark.parametrize(
    ("attributes", "version"),
    [
        ({"gen_ai.prompt.name": "help", "gen_ai.prompt.version": "1.2"}, "help@1.2"),
        ({"langfuse.observation.prompt.name": "help", "langfuse.observation.prompt.version": 7}, "help@7"),
        ({"traceloop.prompt.key": "help", "traceloop.prompt.version": 3}, "help@3"),
        ({"llm.prompt_template.version": "v2"}, "clerk@v2"),
    ],
)
def test_a_stated_version_wins(attributes, version):
    assert versions_of(attributes) == {"clerk": version}


def test_an_edited_tool_is_an_edit_and_another_order_is_not():
    tools = [("refund", "Up to $50."), ("find", "Finds an order.")]
    assert versions_of({}, tools=tools) == versions_of({}, tools=tools[::-1])
    assert versions_of({}, tools=tools) != versions_of({}, tools=[("refund", "Up to $80."), tools[1]])
    assert versions_of({}, system="", tools=tools) == {}


@each_case
def test_an_agent_has_one_version_for_each_prompt_that_it_was_given(case):
    """Scenarios give an agent different tools, so the prompt that a step's page shows is the judge."""
    versions, prompts = defaultdict(set), defaultdict(set)
    for run_id in traces_of(case):
        whole = run_of(case, run_id)
        details = details_of(case, whole) if whole.run.prompts else []
        for name, version in whole.run.prompts.items():
            shown = prompt_of([details[n] for n in layers_of(whole, version_call(whole, name))])
            prompt = name, " ".join(authored(shown.system).split()), json.dumps(shown.tools, sort_keys=True)
            versions[prompt].add(version)
            prompts[version].add(prompt)
    assert [prompt for prompt, found in versions.items() if len(found) > 1] == []
    assert [found for found in prompts.values() if len(found) > 1] == []
    if case.name.endswith("private"):
        assert not prompts
