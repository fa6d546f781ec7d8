"""What the SDK says of a run reaches the API, SQL, the command line and the page, and no redacted export."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect
from serving import clean_environment

APP = """
import spanlane_sdk as sdk
sdk.init("dimensions", release="rel-two")
with sdk.run("chat", tags=["early-bird", "<b>eu</b>"], metadata={"tariff": "gold leaf", "memo": "m" * 400}) as run:
    with sdk.agent("clerk"), sdk.tool("look"):
        print(run.run_id)
"""
WANTED = {
    "release": "rel-two",
    "tags": ["early-bird", "<b>eu</b>"],
    "metadata": {"tariff": "gold leaf", "memo": "m" * 400},
    "path": ["agent:clerk", "tool:look"],
}


def python(server, *arguments):
    environment = clean_environment(SPANLANE_URL=server.url, no_proxy="*")
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True, timeout=120)


@pytest.fixture(scope="module")
def run(server):
    run_id = python(server, "-c", APP).strip()
    server.settle()
    return run_id


def test_the_api_and_sql_agree(server, run):
    for shown in (server.get(f"/api/runs/{run}"), server.get("/api/runs", id_prefix=run)["runs"][0]):
        assert {name: shown[name] for name in WANTED} == WANTED
    assert server.sql(f"SELECT {', '.join(WANTED)} FROM runs WHERE id = '{run}'") == [WANTED]


def test_only_a_raw_export_has_them(server, run):
    redacted, raw = (server.http.get(f"/api/runs/{run}/export?raw={raw}").text for raw in ("false", "true"))
    for text in ("rel-two", "early-bird", "tariff", "gold leaf"):
        assert text in raw and text not in redacted


def test_show_prints_them(server, run):
    shown = python(server, "-m", "spanlane", "show", run)
    for text in ("rel-two", "early-bird, <b>eu</b>", "tariff=gold leaf"):
        assert text in shown


def test_the_page_links_each_to_its_runs(page, server, run):
    page.goto(f"{server.url}/#/runs/{run}")
    header = page.locator(".run-header")
    expect(header).to_contain_text("Path: clerk → look")
    for name, link in (("rel-two", "release%3Arel-two"), ("<b>eu</b>", "tag%3A"), ("tariff: gold leaf", "meta.tariff")):
        assert link in header.get_by_role("link", name=name).get_attribute("href")
