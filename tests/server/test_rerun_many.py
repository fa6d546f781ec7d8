"""`spanlane rerun --filter` over a real agent's runs. The provider is a mock on loopback."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from mock_provider import KEY, MockProvider
from serving import eventually
from spans import new_id

AGENT = [sys.executable, str(Path(__file__).parents[1] / "support" / "orders_agent.py")]


@pytest.fixture(scope="module")
def shop(server, tmp_path_factory):
    """In production, the tool failed on orders 1, 2 and 3."""
    app, folder = f"orders-{new_id()[:8]}", tmp_path_factory.mktemp("orders")
    with MockProvider() as provider:
        env = server.env | provider.environment
        env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url, "OTEL_SERVICE_NAME": app}
        env |= {"EFFECTS": str(folder / "effects"), "TMPDIR": str(folder)}
        for order in (1, 2, 3):
            provider.turns += [("find", {"order": order}), "I can't find it."]
        command = [*AGENT, *(f"Where is order {order}?" for order in (1, 2, 3))]
        subprocess.run(command, env=env | {"VERSION": "broken"}, check=True, capture_output=True)
        runs = eventually(lambda: len(found := server.get("/api/runs", app=app)["runs"]) == 3 and found)[::-1]
        [problem] = {each["id"] for run in runs for each in run["occurrences"] if each["kind"] == "tool_error"}

        def rerun(*flags, version="partly fixed"):
            provider.requests.clear()
            (folder / "effects").write_text("")
            command = [sys.executable, "-m", "spanlane", "rerun", "--filter", f"problem:{problem[:8]}", *flags]
            done = subprocess.run(
                [*command, "--", *AGENT], env=env | {"VERSION": version}, input="", capture_output=True, text=True
            )
            done.effects = (folder / "effects").read_text().split()
            return done

        yield SimpleNamespace(rerun=rerun, provider=provider, ids=[run["id"] for run in runs], app=app)


def test_each_run_gets_its_verdict(shop, server):
    done = shop.rerun("--tools", "live", "--live", "--yes", "--json")
    assert done.returncode == 1, done.stderr
    rows = {row["run_id"]: row for row in json.loads(done.stdout)["runs"]}
    fixed, still, failed = (rows[run_id] for run_id in shop.ids)
    assert [row["verdict"] for row in (fixed, still, failed)] == ["fixed", "still", "failed"]
    assert (fixed["live_calls"], still["live_calls"], len(shop.provider.requests)) == (1, 0, 1)
    one_call = server.get(f"/api/runs/{shop.ids[0]}")["cost_usd"] / 2
    assert fixed["cost_usd"] == pytest.approx(one_call)
    assert not still["cost_usd"]
    assert done.effects == ["2", "1"]
    assert "[3/3]" in done.stderr
    output = Path(fixed["output"]).read_text()
    assert "Live answer." in output
    assert KEY not in output
    assert server.get("/api/runs", app=shop.app)["total"] == 3


def test_another_path_proves_no_fix_until_it_is_followed(shop):
    done = shop.rerun("--tools", "live", "--yes", "--limit", "1", version="fixed")
    assert done.returncode == 1
    assert "1 took another path" in done.stdout
    assert "Add --live" in done.stderr
    assert shop.provider.requests == []
    done = shop.rerun("--tools", "live", "--yes", "--limit", "1", "--live", version="fixed")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 ran to the end without the problem" in done.stdout


def test_a_recorded_failure_of_a_tool_is_not_called_fixed(shop):
    done = shop.rerun("--tools", "recorded", "--limit", "1", version="fixed")
    assert "1 still with the problem" in done.stdout, done.stdout + done.stderr
    assert done.effects == []


@pytest.mark.parametrize(("order", "said"), [(3, "1 still with the problem"), (9, "1 failed")])
def test_a_live_models_tool_call_gets_a_recorded_result_or_stops(shop, order, said):
    shop.provider.turns = [("find", {"order": order})]
    done = shop.rerun("--tools", "recorded", "--limit", "1", "--live", "--yes", version="reworded")
    assert said in done.stdout, done.stdout + done.stderr
    assert (done.effects, len(shop.provider.requests)) == ([], 2 if order == 3 else 1)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ((), "--tools recorded"),
        (("--tools", "live"), "3 calls of find"),
        (("--tools", "recorded", "--live"), "6 model calls, which cost $0.00"),
    ],
)
def test_nothing_goes_live_unasked(shop, flags, said):
    done = shop.rerun(*flags)
    assert (done.returncode, done.effects, shop.provider.requests) == (2, [], [])
    assert said in done.stderr
