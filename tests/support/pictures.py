"""`make pictures`: takes the manual's screenshots, of the demo and the example chat."""

import subprocess
import sys
import tempfile
from pathlib import Path

from browser import _launch, _running
from example_chat import ExampleChat
from playwright.sync_api import expect
from serving import Server

PICTURES = Path(__file__).parents[2] / "docs/pictures"


def changes(page, server):
    page.set_viewport_size({"width": 1100, "height": 1200})
    page.goto(f"{server.url}/#/changes?filter=app:demo-helpdesk")
    expect(page.locator(".report")).to_contain_text("start_return")
    return page.locator(".report")


def inspector(page, server):
    [run] = server.get("/api/runs", app="demo-helpdesk", status="error", limit=1)["runs"]
    page.goto(f"{server.url}/#/runs/{run['id']}")
    expect(page.get_by_text("execute_tool start_return").first).to_be_visible()


def sidebar(page, chat):
    page.goto(chat.url)
    page.get_by_role("button", name="Debug", exact=True).click()
    page.get_by_role("button", name="Plan a weekend").click()
    expect(page.get_by_role("button", name="View debug")).to_be_visible()
    expect(page.locator(".running")).to_have_count(0)


def take(scene, source):
    """A scene sets the page up, and may return the part of it to show."""
    with _launch().new_context(viewport={"width": 1440, "height": 800}, reduced_motion="reduce") as context:
        page = context.new_page()
        subject = scene(page, source) or page
        expect(page.locator(".loading")).to_have_count(0)
        subject.screenshot(path=PICTURES / f"{scene.__name__}.png")


def main():
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "data")) as server:
        subprocess.run([sys.executable, "-m", "spanlane", "demo"], env=server.env, check=True, stdout=subprocess.PIPE)
        server.settle()
        take(changes, server)
        take(inspector, server)
        with ExampleChat(server, Path(folder)) as chat:
            take(sidebar, chat)


if __name__ == "__main__":
    with _running:
        main()
