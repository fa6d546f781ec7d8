"""The inspector's page for a huge run, in a real browser: its first screen, and scrolling its tree."""

import shutil
from collections.abc import Iterator
from functools import partial

from playwright.sync_api import Browser, Page, sync_playwright

from bench.harness import Row, Scale, in_parallel, percentiles, serving, timed
from bench.workload import long_run

# From the start of the navigation to the frame after the one that has the tree's rows.
_FIRST_SCREEN = """async () => {
  while (!document.querySelector(".tree-row")) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now();
}"""
_FIRST_STEP = """async () => {
  const step = () => performance.getEntriesByType("resource").find((each) => each.name.includes("/spans/"));
  while (!step()) await new Promise(requestAnimationFrame);
  return step().responseEnd;
}"""
_SCROLL = """async (pixels) => {
  const tree = document.querySelector(".tree-rows");
  const { x, bottom } = tree.getBoundingClientRect();
  const seconds = [];
  let gaps = 0;
  for (let before = await new Promise(requestAnimationFrame); seconds.length < 240; ) {
    tree.scrollTop = (tree.scrollTop + pixels) % (tree.scrollHeight - tree.clientHeight);
    const now = await new Promise(requestAnimationFrame);
    seconds.push((now - before) / 1000);
    before = now;
    gaps += !document.elementFromPoint(x + 40, bottom - 10).closest(".tree-row");
  }
  return [seconds, gaps];
}"""


def _open(browser: Browser, address: str) -> tuple[Page, float]:
    """With nothing in the browser's cache."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(address, wait_until="commit")
    return page, page.evaluate(_FIRST_SCREEN)


def measure(scale: Scale) -> Iterator[Row]:
    spans = max(scale(100_000), 200)
    size = f"{spans:,} spans"
    run_id, traffic = long_run(spans, 500)
    with serving() as server, sync_playwright() as playwright:
        server.ingest(spans, partial(in_parallel, server.export, traffic.bodies, 1))
        installed = shutil.which("chromium") or shutil.which("chromium-browser")
        browser = playwright.chromium.launch(executable_path=installed, channel=None if installed else "chromium")
        browser.new_page().goto(f"{server.url}/healthz")  # The browser's own start is not the page's.
        address = f"{server.url}/#/runs/{run_id}"
        cpu = server.cpu_seconds()
        page, first = _open(browser, address)
        step_ms, cpu = page.evaluate(_FIRST_STEP), server.cpu_seconds() - cpu
        page, again = _open(browser, address)
        yield Row(f"First screen, {size}", {"ms first": first, "ms again": again})
        yield Row(f"The step that it opens on, {size}", {"ms first": step_ms, "ms CPU": 1000 * cpu})

        page.locator(".tree-row", has=page.locator(".fold")).first.click()
        page.locator(".tree-row").nth(10).wait_for()
        seconds, gaps = page.evaluate(_SCROLL, 100)
        yield Row(
            f"A frame, scrolling 100 px in each, {size}", {**percentiles(seconds, 50, 95), "of 240 with a gap": gaps}
        )
        for call in ("tree?q=search", "breakdown"):
            yield timed(f"GET /api/runs/ID/{call}, {size}", partial(server.get, f"/api/runs/{run_id}/{call}"))
