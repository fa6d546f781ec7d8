"""What the inspector shows to someone who is connecting an agent."""

import snippets
from playwright.sync_api import expect
from serving import Server
from spans import agent, llm, new_id, send


def test_the_empty_inspector_offers_snippets_and_says_what_a_run_lacks(tmp_path, page):
    with Server(tmp_path) as server:
        page.goto(server.url)
        for sender in snippets.senders():
            page.get_by_role("button", name=sender["name"]).click()
            blocks = [part["text"] for part in sender["parts"] if part["language"]]
            expected = [block.replace("http://localhost:4318", server.url) for block in blocks]
            expect(page.locator(".script pre")).to_have_text(expected)

        notice = page.locator(".arrival")
        send(server, [agent(new_id(), 1, None, "clerk")])
        expect(notice).to_contain_text("Your first trace has arrived")
        expect(notice.locator("b")).to_have_text(
            ["Model calls", "Prompts and replies", "A release", "A session", "A user"]
        )

        page.get_by_role("link", name="Runs", exact=True).click()
        run, named = new_id(), {"session.id": "s-1", "user.id": "ada", "service.version": "2"}
        send(server, [agent(run, 1, None, "clerk", start=5, attributes=named), llm(run, 2, 1, "house-model", start=5)])
        expect(notice.locator("b")).to_have_text(["Prompts and replies", "A price"])

        notice.get_by_role("link", name="How to connect").click()
        expect(page.get_by_role("button", name="Gemini CLI")).to_have_attribute("aria-pressed", "true")
        page.go_back()
        notice.get_by_role("button", name="Dismiss").click()
        page.reload()
        expect(page.locator("tbody tr")).to_have_count(2)
        expect(notice).to_be_hidden()
        page.close()
