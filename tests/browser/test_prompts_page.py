"""The inspector's page of prompt versions, in a browser."""

from playwright.sync_api import expect
from prompt_runs import MARKUP, send_two_versions


def test_versions_show_their_edit_and_lead_to_their_runs(page, server):
    app = send_two_versions(server)
    page.goto(f"{server.url}/#/prompts?filter=app:{app}")
    rows = page.locator(".prompt-table tbody tr")
    expect(rows).to_have_count(2)
    expect(rows.first).to_contain_text("1 (50%)")
    expect(page.locator(".prompt-body del")).to_have_text("50")
    expect(page.locator(".prompt-body ins")).to_have_text("80")
    rows.last.get_by_role("button", name="Show").click()
    expect(page.locator(".prompt-body")).to_contain_text(f"Refund up to $50 at most. {MARKUP}")
    rows.last.get_by_role("link").first.click()
    expect(page.locator(".rows tbody tr")).to_have_count(3)
