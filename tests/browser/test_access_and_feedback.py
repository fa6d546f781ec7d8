"""Making keys, signing out, and giving feedback under a key's name, in a browser."""

import pytest
from playwright.sync_api import expect
from serving import Server
from spans import agent, new_id, send

ADMIN = "the-admin-key"


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("access"), key=ADMIN) as server:
        yield server


@pytest.fixture
def expected_errors():
    return ["401"]


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def enter_apps(page, text):
    """The form takes no Enter until the previous key is made and listed."""
    expect(page.get_by_role("button", name="Create key", exact=True)).to_be_enabled()
    enter(page, "Apps", text)


def sign_in(page, address, key=ADMIN):
    page.context.clear_cookies()
    page.goto("about:blank")
    page.goto(address)
    enter(page, "Key", key)


def apps_of_keys(server, name):
    return sorted(key["apps"] for key in server.get("/api/keys")["keys"] if key["name"] == name)


def test_a_key_has_one_vote_which_is_remembered_and_can_be_taken_back(locked, page):
    send(locked, [agent(run := new_id(), 1, None, "a")])
    address = f"{locked.url}/#/runs/{run}"
    ada, bob = (locked.http.post("/api/keys", json={"role": "viewer", "name": n}).json() for n in ("<b>Ada", "Bob"))
    up, down = (page.get_by_role("button", name=name) for name in ("Good run", "Bad run"))
    chips, rows = page.locator(".score-chips"), page.locator(".score")
    page.on("dialog", lambda dialog: dialog.accept())

    sign_in(page, address, ada["key"])
    down.click()
    expect(chips).to_have_text("feedback 1 down")
    page.reload()
    expect(down).to_have_attribute("aria-pressed", "true")
    up.click()
    expect(chips).to_have_text("feedback 1 up")
    page.get_by_text("Scores (1)").click()
    enter(page, "Comment", "Wrong order")
    expect(rows).to_contain_text(["Wrong order", "by <b>Ada"])
    expect(chips).to_have_text("feedback 1 up")
    expect(up).to_have_attribute("aria-pressed", "true")

    sign_in(page, address, bob["key"])
    down.click()
    expect(chips).to_have_text("feedback 1 up, 1 down")
    page.get_by_text("Scores (3)").click()
    expect(rows.get_by_role("button", name="Remove")).to_have_count(1)
    down.click()
    expect(chips).to_have_text("feedback 1 up")

    sign_in(page, address, ada["key"])
    expect(up).to_have_attribute("aria-pressed", "true")
    page.get_by_text("Scores (2)").click()
    for left in (1, 0):
        rows.first.get_by_role("button", name="Remove").click()
        expect(rows).to_have_count(left)
    expect(up).to_have_attribute("aria-pressed", "false")
    assert locked.get(f"/api/runs/{run}/scores")["scores"] == []


def test_a_list_of_apps_is_split_and_a_misspelt_app_is_questioned(locked, page):
    sign_in(page, f"{locked.url}/#/keys")
    made = page.locator(".made")
    page.get_by_label("Name").fill("senders")
    enter_apps(page, "shop, billing")
    page.get_by_role("button", name="Create a key each for “shop” and “billing”").click()
    expect(made).to_have_count(2)
    assert apps_of_keys(locked, "senders") == [["billing"], ["shop"]]

    page.get_by_label("Name").fill("readers")
    page.get_by_label("Role").select_option("viewer")
    enter_apps(page, "shop, billing")
    expect(made).to_have_count(3)
    enter_apps(page, "shpo")
    expect(page.locator(".question")).to_contain_text("Did you mean “shop”?")
    page.get_by_role("button", name="Create for “shop”").click()
    expect(made).to_have_count(4)
    enter_apps(page, "shop2")
    page.get_by_role("button", name="Create for “shop2”").click()
    expect(made).to_have_count(5)
    assert apps_of_keys(locked, "readers") == [["billing", "shop"], ["shop"], ["shop2"]]


def test_a_new_key_stays_on_the_page_until_it_is_itself_revoked(locked, page):
    locked.http.post("/api/keys", json={"role": "viewer", "name": "outgoing"}).raise_for_status()
    page.on("dialog", lambda dialog: dialog.accept())
    sign_in(page, f"{locked.url}/#/keys")
    page.get_by_label("Name").fill("incoming")
    enter_apps(page, "warehouse")
    key = page.locator(".made code").inner_text()
    for name, shown in (("outgoing", [key]), ("incoming", [])):
        row = page.locator("tr", has_text=name)
        row.get_by_role("button", name="Revoke").click()
        expect(row).to_contain_text("Revoked")
        assert page.locator(".made code").all_inner_texts() == shown


def test_a_copy_of_the_cookie_is_refused_after_signing_out(locked, page):
    sign_in(page, f"{locked.url}/#/keys")
    sign_out = page.get_by_role("button", name="Sign out")
    expect(sign_out).to_be_visible()
    copy = page.context.cookies()
    sign_out.click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.context.add_cookies(copy)
    assert page.reload().status == 401
