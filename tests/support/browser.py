"""Playwright fixtures. A console error or an uncaught exception in the page fails the test."""

import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)
_running = ExitStack()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Browser tests go last, so that they follow one another and share a browser."""
    items.sort(key=lambda item: "chromium" in item.fixturenames)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Playwright keeps an event loop running in this thread, and asyncio.run refuses then. So other tests stop it."""
    if "chromium" not in item.fixturenames:
        _running.close()


def pytest_sessionfinish():
    _running.close()


@cache
def _launch():
    installed = shutil.which("chromium") or shutil.which("chromium-browser")
    if not installed:
        subprocess.run([sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"], check=True)
    _running.callback(_launch.cache_clear)
    playwright = _running.enter_context(sync_playwright())
    return playwright.chromium.launch(executable_path=installed, channel=None if installed else "chromium")


@pytest.fixture
def chromium():
    return _launch()


@pytest.fixture
def expected_errors():
    """A test adds the patterns of console errors that it causes on purpose."""
    return []


@pytest.fixture
def page(chromium, expected_errors):
    errors = []
    with chromium.new_context(viewport={"width": 1440, "height": 900}, reduced_motion="reduce") as context:
        context.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        context.on("weberror", lambda failure: errors.append(str(failure.error)))
        yield context.new_page()
    assert [error for error in errors if not any(re.search(known, error) for known in expected_errors)] == []
