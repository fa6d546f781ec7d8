"""The inspector's first page, in a browser."""

import re
from urllib.parse import parse_qs, quote

import pytest
from playwright.sync_api import expect
from serving import Server
from spans import agent, llm, new_id, send, span, tool

MARKUP = '<img src=x> "a b"'


@pytest.fixture(scope="module")
def app(server):
    """Twelve runs a minute apart. The second release adds a tool, whose runs fail, and a user who costs most."""
    app = new_id()
    for n in range(12):
        run, start, broken = new_id(), n * 60, n >= 9
        who = {"user.id": MARKUP if n == 7 else f"u-{n % 2}", "metadata": f'{{"plan": "plan {n % 3}"}}'}
        spans = [
            agent(
                run, 1, None, "clerk", attributes=who, start=start, end=start + 5, status={"code": 2 if broken else 1}
            ),
            llm(run, 2, 1, tokens=(90_000 if n == 7 else 100, 10), start=start),
            tool(run, 3, 1, MARKUP if broken else "look_up", start=start + 2),
        ]
        send(server, spans, app=app, resource={"service.version": "1.0" if n < 6 else "1.1"})
    server.settle()
    return app


@pytest.fixture
def overview(server, app, page):
    page.goto(f"{server.url}/#/overview?filter={quote(f'app:{app}')}")
    expect(page.locator(".groups .key")).to_have_text(["1.1", "1.0"])
    return page


def runs_behind(server, link):
    query = parse_qs(link.get_attribute("href").removeprefix("#/runs?"))
    return server.http.get("/api/runs", params=query).raise_for_status().json()["runs"]


def total(page, title):
    return page.locator(".stats > div", has=page.get_by_text(title, exact=True)).get_by_role("link")


def test_every_mark_leads_to_exactly_its_runs(server, overview):
    expect(overview.locator(".edge")).to_have_count(2)
    for title, expected in [("Runs", 12), ("Failed", 3)]:
        bars = overview.get_by_role("group", name=f"{title} over time").locator("a").all()
        stated = [int(re.search(r": (\d+)", bar.get_attribute("aria-label"))[1]) for bar in bars]
        assert [len(runs_behind(server, bar)) for bar in bars] == stated
        assert sum(stated) == len(runs_behind(server, total(overview, title))) == expected
    for link in overview.locator(".edge, .node, .paths a").all():
        assert len(runs_behind(server, link)) == int(re.search(r"(\d+) runs?,", link.text_content())[1])
    assert [len(runs_behind(server, link)) for link in overview.locator(".key a").all()] == [6, 6]
    expect(overview.locator(".chart").first.locator(".release text")).to_have_text(["1.1", "1.0"])
    expect(overview.locator("main img")).to_have_count(0)


def test_the_costly_user_and_run_are_three_clicks_away(server, overview):
    assert runs_behind(server, total(overview, "Cost"))[0]["user_id"] == MARKUP
    overview.get_by_role("button", name="User", exact=True).click()
    expect(overview.locator(".groups .key")).to_have_count(3)
    overview.get_by_role("button", name="Cost").click()
    expect(overview.locator(".groups .key").first).to_have_text(MARKUP)
    overview.locator(".key a").first.click()
    expect(overview.locator("tr[data-run]")).to_have_count(1)
    overview.go_back()
    overview.get_by_label("Another field").select_option("meta.plan")
    expect(overview.locator(".groups .key").first).to_have_text("plan 1")


def test_dragging_and_the_keyboard_narrow_the_time(overview):
    bars = overview.get_by_role("group", name="Runs over time").locator("a")
    bars.nth(2).hover()
    overview.mouse.down()
    bars.nth(5).hover()
    overview.mouse.up()
    expect(total(overview, "Runs")).to_have_text("4")
    overview.go_back()
    expect(total(overview, "Runs")).to_have_text("12")
    bars.first.focus()
    for key in ["ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight", "Enter"]:
        overview.keyboard.press(key)
    expect(total(overview, "Runs")).to_have_text("3")
    bars.first.click()
    expect(overview.locator("tr[data-run]")).to_have_count(1)


def test_it_fits_a_phone(overview):
    overview.set_viewport_size({"width": 360, "height": 740})
    expect(overview.locator(".edge")).to_have_count(2)
    assert overview.locator(".page").evaluate("page => page.scrollWidth") <= 360


def test_an_empty_store_shows_what_to_do_until_a_run_arrives(tmp_path, page):
    with Server(tmp_path) as server:
        page.goto(server.url)
        expect(page.get_by_text("Send your first trace")).to_be_visible()
        send(server, [span(new_id(), name="GET /healthz")])
        expect(page.get_by_text("Left out: 1 trace with no AI step")).to_be_visible()
        send(server, [agent(new_id(), 1, None, "clerk")])
        expect(total(page, "Runs")).to_have_text("1")
        expect(page.locator(".node")).to_contain_text("clerk")
        page.close()


def test_a_crowded_map_labels_its_rare_arrows_only_when_they_are_picked_out(server, page):
    app, spans = new_id(), []
    for name in ["usual"] * 6 + [f"rare_{n}" for n in range(12)]:
        run = new_id()
        spans += [agent(run, 1, None, "clerk", end=5), tool(run, 2, 1, name, start=1)]
    send(server, spans, app=app)
    server.settle()
    page.goto(f"{server.url}/#/overview?filter={quote(f'app:{app}')}")
    expect(page.locator(".edge")).to_have_count(13)
    labels = page.locator(".edge text").filter(visible=True)
    expect(labels).to_have_text(["6"])
    page.locator(".node", has_text="rare_3").focus()
    expect(labels).to_have_text(["6", "1"])
    page.locator(".node", has_text="clerk").focus()
    expect(labels).to_have_count(13)
