"""A user's own prices."""

import pytest
from serving import Server, eventually
from spanlane.common.settings import StartupError
from spanlane.ingest.price_file import read_prices
from spanlane.runs.prices import OwnPrice
from spans import llm, new_id, send


def test_a_rebuild_applies_new_prices_to_old_runs(tmp_path):
    run, prices = new_id(), tmp_path / "prices.yaml"
    prices.write_text("[]")
    with Server(tmp_path / "data", "--prices", prices) as server:
        send(server, [llm(run, 1, None, "Homemade", (1_000_000, 500_000))])
        server.stop()
        prices.write_text("- {model: homemade, input: 2, output: 6}")
        server.start()
        eventually(lambda: server.metric("spanlane_refresh_remaining_runs") == 0)
        assert server.sql("SELECT cost_usd FROM runs") == [{"cost_usd": None}]
        assert server.http.post("/api/rebuild").json() == {"runs": 1}
        assert server.sql("SELECT cost_usd FROM runs") == [{"cost_usd": 5}]
        assert server.get(f"/api/runs/{run}")["cost_usd"] == 5


@pytest.mark.parametrize(
    "content",
    [
        b"- model: 1.10\r\n  input: $0.5\r\n  Output: 2\r\n",
        '[\n\t{"model": "1.10", "provider": null, "input": 5e-1, "output": 2}\n]'.encode("utf-8-sig"),
        "- {model: 1.10, input: 0.5, output: 2}".encode("utf-16"),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "p").write_bytes(content)
    assert read_prices(tmp_path / "p") == [OwnPrice("1.10", None, {"input_tokens": 0.5, "output_tokens": 2})]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "a list such as"),
        ("- {model: a, input: 1}", "entry 1 has no output"),
        ("- {model: a, input: 1, ouput: 1}", "'ouput'"),
        ("- {model: a, input: '0,5', output: 1}", "'0,5'"),
        ("- {model: a, above: 200k, input: 1, output: 1}", "'200k'"),
        ("- {model: a, above: 9, input: 1, output: 1}", "none for fewer"),
        ("- {model: a, input: -1, output: 1}", "'-1'"),
        ("- {model: a, input: 1, output: 1}\n- {model: A, input: 2, output: 1}", "two different prices"),
        ("- model: a\n  input: 1\n  output: 1\n  model: b\n  input: 2\n  output: 2", "line 1 has 'model' twice"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "p").write_text(content)
    with pytest.raises(StartupError, match=cause):
        read_prices(tmp_path / "p")
