"""The main flows in Firefox. Marionette drives it, with a profile that turns off telemetry and updates.

Playwright can't: it sends WebDriver BiDi commands that Firefox ESR lacks.
"""

import re
import shutil
from contextlib import suppress

import pytest
from example_chat import ExampleChat
from marionette_driver.errors import StaleElementException
from marionette_driver.marionette import Marionette
from serving import eventually, free_port
from spans import agent, llm, new_id, send, tool

FIND = """
const [selector, words] = arguments;
const within = (root) => [...root.querySelectorAll("*")].flatMap((node) => [
  ...(node.matches(selector) ? [node] : []),
  ...(node.shadowRoot ? within(node.shadowRoot) : []),
]);
return within(document).filter((node) => node.checkVisibility() && node.textContent.includes(words));
"""


class Page:
    """Its selectors reach into shadow roots, and match only what is drawn."""

    def __init__(self, driver):
        self.driver = driver

    def all(self, selector, words=""):
        return self.driver.execute_script(FIND, [selector, words])

    def find(self, selector, words=""):
        return eventually(lambda: self.all(selector, words), 60)[0]

    def click(self, selector, words=""):
        def clicked():
            # A redraw may replace the element between finding and clicking it.
            with suppress(StaleElementException):
                self.find(selector, words).click()
                return True

        eventually(clicked, 60)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("firefox")


@pytest.fixture(scope="module")
def firefox(folder):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "Install Firefox"
    prefs = {"toolkit.telemetry.enabled": False, "devtools.console.stdout.content": True, "ui.prefersReducedMotion": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        driver = Marionette(
            app="fxdesktop",
            bin=program,
            port=free_port(),
            headless=True,
            prefs=prefs,
            workspace=str(folder),
            gecko_log=str(folder / "log"),
        )
    try:
        driver.start_session()
        driver.set_window_rect(width=1500, height=1000)
        yield driver
    finally:
        driver.quit(in_app=False)


@pytest.fixture
def page(firefox, folder):
    """An uncaught exception in one of our scripts fails the test."""
    with (folder / "log").open(errors="replace") as log:
        log.read()
        yield Page(firefox)
        errors = re.findall(r"JavaScript error: http://127\.0\.0\.1.*", log.read())
    firefox.navigate("about:blank")
    assert errors == []


@pytest.fixture
def run(server):
    run = new_id()
    arguments = {"gen_ai.tool.call.arguments": '{"city": "Tromsø"}'}
    spans = [agent(run, 1, None, "planner", end=4), llm(run, 2, 1, start=1)]
    send(server, [*spans, tool(run, 3, 1, "forecast", start=2, attributes=arguments)], app=f"app-{run}")
    server.settle()
    return run


def test_from_the_list_to_a_step(page, server, run):
    page.driver.navigate(f"{server.url}/#/runs?filter=app:app-{run}")
    page.click(f'[data-run] a[href*="runs/{run}"]')
    page.click("[role=treeitem]", "forecast")
    page.find('[aria-label="Step"]', "Tromsø")


def test_a_vote_is_stored(page, server, run):
    page.driver.navigate(f"{server.url}/#/runs/{run}")
    page.click('[aria-label="Bad run"]')
    page.find('[aria-label="Bad run"][aria-pressed=true]')
    assert [score["label"] for score in server.get(f"/api/runs/{run}/scores")["scores"]] == ["down"]


def test_the_sidebar_shows_a_live_reply_beside_the_chat(page, server, tmp_path):
    with ExampleChat(server, tmp_path) as example:
        page.driver.navigate(example.url)
        page.click(".tab")
        page.click("button", "Plan a weekend")
        page.find("button", "View debug")
        eventually(lambda: len(page.all(".parallel .lane")) == 3 and not page.all(".running"))
        page.click(".parallel .lane:last-child .tool summary")
        page.find("dd", "Lisbon")
        chat, panel = page.find("main").rect, page.find("dialog").rect
        assert chat["x"] + chat["width"] <= panel["x"]

        def whole():
            call = page.find("details[open]").rect
            return panel["x"] <= call["x"] and call["x"] + call["width"] <= panel["x"] + panel["width"]

        eventually(whole)
