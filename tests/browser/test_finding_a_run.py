"""Getting from what the command line prints, or from a list, to a run's page, in a browser."""

import re

import pytest
from playwright.sync_api import expect
from spans import agent, llm, new_id, send, tool


@pytest.fixture
def runs(server):
    """Two runs whose ids start alike, and whose spans are named as some frameworks name them."""
    start = new_id()[:6]
    ids = [start + digit + new_id()[7:] for digit in "01"]
    for run, name in zip(ids, ("refund", "look_up"), strict=True):
        steps = [agent(run, 1, None, "desk", end=9), llm(run, 2, 1), tool(run, 3, 1, name, start=2)]
        send(server, [step | {"name": "wrapper"} for step in steps])
    server.settle()
    return ids


def test_the_start_of_an_id_opens_its_run(page, server, runs):
    page.goto(f"{server.url}/#/runs/{runs[0][:8]}?tab=agents")
    expect(page).to_have_url(f"{server.url}/#/runs/{runs[0]}?tab=agents")
    expect(page.locator(".run-title")).to_contain_text(runs[0][:8])
    page.goto(f"{server.url}/#/runs/{runs[0][:6]}")
    expect(page.locator("main")).to_contain_text("Several runs' ids start so")
    page.goto(f"{server.url}/#/runs/{runs[0][:6]}ff")
    expect(page.locator("main")).to_contain_text("No run's id starts so")


def test_a_search_for_an_id_offers_its_run(page, server, runs):
    page.goto(f"{server.url}/#/runs?filter={runs[0][:8]}")
    page.get_by_role("button", name="Look for a run with this id").click()
    expect(page.locator("[data-run]")).to_have_attribute("data-run", runs[0])


def test_a_run_is_compared_by_the_start_of_an_id_and_steps_have_their_titles(page, server, runs):
    page.goto(f"{server.url}/#/runs/{runs[1]}")
    page.get_by_role("button", name="Compare").click()
    page.get_by_label("Another run's id").fill(f" {runs[0][:8].upper()} ")
    page.get_by_role("button", name="Go", exact=True).click()
    expect(page).to_have_url(re.compile(f"#/compare/{runs[0]}/{runs[1]}"))
    expect(page.locator(".compare-rows .clip")).to_have_count(6)
    titles = page.locator(".compare-rows .clip").all_text_contents()
    assert sorted(titles) == ["desk", "desk", "gpt-4o", "gpt-4o", "look_up", "refund"]
    expect(page.locator(".compare-pane h2")).to_contain_text("refund")


def test_badges_leave_room_for_a_runs_title_on_a_phone(page, server):
    run = new_id()
    failing = {"attributes": {"gen_ai.tool.call.arguments": '{"n":1}'}, "status": {"code": 2, "message": "no"}}
    calls = [tool(run, n, 1, "refund", start=n, **failing) for n in range(3, 8)]
    send(server, [agent(run, 1, None, "desk", end=9), llm(run, 2, 1, tokens=(None, None)), *calls])
    server.settle()
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{server.url}/#/runs?filter=id:{run}")
    expect(page.locator(".headline .badge").nth(1)).to_be_attached()
    assert page.locator(".headline a").bounding_box()["width"] > 80


@pytest.mark.parametrize("width", [390, 800])
def test_every_section_is_in_view_and_one_shows_how_to_connect(page, server, runs, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{server.url}/#/runs")
    links = page.get_by_role("navigation", name="Sections").get_by_role("link")
    expect(links.filter(has_text="Apps and keys")).to_be_visible()
    for link in links.all():
        expect(link).to_be_in_viewport(ratio=1)
    links.filter(has_text="Connect").click()
    expect(page.get_by_role("heading", name="Connect an agent")).to_be_visible()
