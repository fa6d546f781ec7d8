"""What changed, on its own page and on the overview, in a browser."""

import pytest
from playwright.sync_api import expect
from release_runs import CANCELLING, MARKUP, send_two_releases


@pytest.fixture(scope="module")
def app(server):
    return send_two_releases(server)


def side(page, name):
    return page.get_by_role("combobox", name=f"Side {name}")


def new_tool(page):
    return page.locator(".differences a", has_text=MARKUP).first


def test_the_overview_leads_to_the_comparison_and_that_to_its_runs(page, server, app):
    page.goto(f"{server.url}/#/overview?filter=app:{app}")
    expect(page.get_by_role("heading", name="What changed from 1 to 2")).to_be_visible()
    expect(new_tool(page)).to_be_visible()
    page.get_by_role("link", name="See the diff").click()
    expect(side(page, "B")).to_have_value("release:2")
    expect(page.locator(".report ins").last).to_contain_text("once")
    expect(page.locator("main img")).to_have_count(0)
    new_tool(page).click()
    expect(page.locator("tr[data-run]")).to_have_count(CANCELLING)


def test_each_preset_fills_in_the_sides(page, server, app):
    page.goto(f"{server.url}/#/prompts?filter=app:{app}")
    page.get_by_role("link", name="Compare their runs").click()
    expect(new_tool(page)).to_be_visible()
    assert side(page, "B").input_value() == page.get_by_label("Prompt version B").input_value() != ""

    page.get_by_role("button", name="Badly scored").click()
    expect(side(page, "A")).to_have_value("-score.helpful<0.5")
    expect(page.locator(".report tbody tr").last.get_by_role("link").first).to_have_text(str(CANCELLING))

    page.get_by_role("button", name="Before and after").click()
    bars = page.get_by_role("group", name="Runs over time").locator("a")
    bars.first.wait_for()
    middle = bars.count() // 2
    bars.nth(middle).click()
    expect(new_tool(page)).to_be_visible()
    expect(bars.and_(page.locator(".side-a"))).to_have_count(middle)
    assert side(page, "A").input_value().replace("until:", "since:") == side(page, "B").input_value()


def test_typed_sides_say_when_there_is_little_or_a_mistake(page, server, app, expected_errors):
    expected_errors.append("422")
    page.goto(f"{server.url}/#/changes?filter=app:{app}")
    expect(side(page, "A")).to_have_value("release:1")
    side(page, "B").fill("release:2 user:u-3")
    side(page, "B").press("Enter")
    expect(page.locator(".remark")).to_contain_text("few")
    side(page, "A").fill("relase:1")
    side(page, "A").press("Enter")
    expect(page.locator(".report")).to_contain_text("Did you mean release?")
