"""The Rerun buttons, and the links between a run and its reruns."""

import re
import shlex

from playwright.sync_api import expect
from problem_runs import send_two_problems
from spans import agent, llm, new_id, send

MESSAGES = {
    "gen_ai.input.messages": '[{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}]',
    "gen_ai.output.messages": '[{"role": "assistant", "parts": [{"type": "text", "content": "Hello"}]}]',
}


def send_run(server, attributes, **origin):
    run = new_id()
    send(server, [agent(run, 1, None, "a"), llm(run, 2, 1, attributes=attributes)], **origin)
    server.settle()
    return run


def test_a_run_gives_its_command_and_links_to_its_rerun_and_back(page, server):
    original = send_run(server, MESSAGES)
    rerun = send_run(server, MESSAGES, resource={"spanlane.rerun.of": original})
    page.goto(f"{server.url}/#/runs/{original}")
    page.get_by_role("button", name="Rerun", exact=True).click()
    dialog = page.get_by_role("dialog", name="Rerun")
    expect(dialog.locator("pre").first).to_have_text(
        f"SPANLANE_URL={server.url} spanlane rerun {original} -- python app.py"
    )
    expect(dialog.get_by_role("link", name="Hello")).to_have_attribute("href", f"#/compare/{original}/{rerun}")
    dialog.get_by_role("link", name="List them").click()
    page.locator(".rows tbody tr").get_by_role("link").first.click()
    expect(page.locator(".run-figures")).to_contain_text("replayed")
    page.get_by_role("link", name=f"Rerun of {original[:8]}").click()
    expect(page).to_have_url(re.compile(f"#/runs/{original}"))


def test_a_run_with_no_content_says_why_not(page, server):
    run = send_run(server, {})
    page.goto(f"{server.url}/#/runs/{run}")
    page.get_by_role("button", name="Rerun", exact=True).click()
    dialog = page.get_by_role("dialog", name="Rerun")
    expect(dialog).to_contain_text(server.get(f"/api/runs/{run}/rerun")["lacks"][0])
    expect(dialog.locator("pre")).to_have_count(0)


def test_a_problems_command_keeps_its_filter_as_one_word(page, server):
    app = send_two_problems(server)
    problem = server.get("/api/problems", filter=f"app:{app}")["problems"][0]
    odd = '-user:"it\'s $(x)"'
    page.goto(f"{server.url}/#/problems/{problem['id']}?filter={odd}")
    page.get_by_role("button", name="Rerun these runs").click()
    words = shlex.split(page.get_by_role("dialog").locator("pre").inner_text())
    assert words[words.index("--filter") + 1] == f"{odd} {problem['term']}"
