"""The inspector's pages of problems, in a browser."""

import re

from playwright.sync_api import expect
from problem_runs import MARKUP, bring_back, send_two_problems


def test_from_the_overview_to_the_failed_step_and_back(page, server):
    app = send_two_problems(server)
    page.goto(f"{server.url}/#/overview?filter=app:{app}&by=problem")
    expect(page.locator(".groups")).to_contain_text("is locked")
    rows = page.locator(".problems tbody tr")
    expect(rows).to_have_count(2)
    expect(rows.first).to_contain_text("first seen in 2.0")
    expect(rows.first.locator(".trend rect")).to_have_count(3)
    rows.first.get_by_role("link").first.click()

    expect(page.locator(".problem-releases tbody td")).to_have_text(["2.0", "3", "5", "60%", "1.0", "0", "2", "0%"])
    expect(page.locator(".plot .bar")).to_have_count(3)
    expect(page.locator(".plot .release")).to_have_count(2)
    page.get_by_role("link", name="order 4102 is locked").click()
    expect(page).to_have_url(re.compile(r"#/runs/\w+\?span=0+2$"))
    page.locator(".run-problems").get_by_role("link", name="is locked").click()
    page.locator(".problem .stats").get_by_role("link", name="3", exact=True).click()
    expect(page.locator(".rows tbody tr")).to_have_count(3)

    page.get_by_role("combobox", name="Filter").fill(f"app:{app} problem:")
    expect(page.get_by_role("listbox").get_by_role("option").first).to_contain_text("is locked")


def test_resolving_undoing_and_regressing(page, server):
    app = send_two_problems(server)
    page.goto(f"{server.url}/#/problems?filter=app:{app}")
    rows = page.locator(".problems tbody tr")
    rows.last.get_by_role("button", name="Ignore").click()
    expect(rows).to_have_count(1)
    page.locator("footer").get_by_role("button", name="Reopen").click()
    expect(rows).to_have_count(2)

    rows.first.get_by_role("button", name="Resolve").click()
    expect(rows).to_have_count(1)
    page.get_by_role("button", name="Resolved", exact=True).click()
    expect(rows).to_contain_text("is locked")
    bring_back(server, app)
    page.get_by_role("button", name="Unresolved").click()
    expect(rows.first.locator(".badge")).to_have_text("regressed")

    rows.last.click(position={"x": 5, "y": 5})
    expect(page.locator(".problem-examples")).to_contain_text(MARKUP)
    page.get_by_role("button", name="Resolve").click()
    expect(page.locator(".problem-title .badge")).to_have_text("resolved")
    page.get_by_role("link", name="What sets these runs apart").click()
    expect(page.get_by_role("combobox", name="Side B")).to_have_value(re.compile(r"^problem:\w+$"))


def test_a_wrong_filter_or_id_is_explained(page, server, expected_errors):
    expected_errors.append("status of (422|404)")
    page.goto(f"{server.url}/#/problems?filter=relase:1")
    expect(page.locator(".filter-error")).to_contain_text("Did you mean release?")
    page.goto(f"{server.url}/#/problems?filter=app:nobody")
    expect(page.get_by_role("heading", name="No unresolved problems in these runs")).to_be_visible()
    page.goto(f"{server.url}/#/problems/000000000000")
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()
