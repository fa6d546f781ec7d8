"""The docs name everything that the product offers, and their links and examples work."""

import posixpath
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from serving import Server
from spanlane.cli import app
from spanlane.ingest.price_file import read_prices

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")])
}
COMMANDS = typer.main.get_command(app).commands
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
# These are the commands that guides show with their output, and that need no run's id.
PROMPTED = sorted(set(re.findall(r"^\$ (spanlane (?:stats|problems|changes)\b.*)", "".join(PAGES.values()), re.M)))


def examples(language, pattern=""):
    return [
        pytest.param(code, id=f"{name}:{n}")
        for name, text in PAGES.items()
        for n, (kind, code) in enumerate(BLOCK.findall(text))
        if kind == language and re.match(pattern, code)
    ]


def section(page, heading):
    return PAGES[page].split(f"\n## {heading}\n")[1].split("\n## ")[0]


def first_cells(text):
    """The names in the first column of its tables."""
    return {name for cell in re.findall(r"^\|([^|]*)\|", text, re.M) for name in re.findall(r"`([^`]+)`", cell)}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A server of its own, because the examples query everything."""
    with Server(tmp_path_factory.mktemp("docs")) as server:
        subprocess.run([sys.executable, "-m", "spanlane", "demo"], env=server.env, check=True)
        server.settle()
        yield server


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_documented(command):
    flags = {flag for option in COMMANDS[command].params for flag in option.opts if flag.startswith("--")}
    assert flags - {"--json"} <= set(re.findall(r"--[\w-]+", section("docs/reference/cli.md", command)))


def test_every_route_and_parameter_is_documented(demo):
    routes = {
        f"{method.upper()} {path}": operation
        for path, methods in demo.get("/openapi.json")["paths"].items()
        for method, operation in methods.items()
    }
    page = PAGES["docs/reference/api.md"]
    assert set(routes) == {name for name in first_cells(page) if re.match("[A-Z]+ /", name)}
    parameters = {p["name"] for route in routes.values() for p in route.get("parameters", ()) if p["in"] == "query"}
    assert parameters <= set(re.findall(r"`(\w+)`", page))


def test_every_view_and_column_is_documented(demo):
    views = {
        view["name"]: {column["name"] for column in demo.sql(f"DESCRIBE {view['name']}")}
        for view in demo.sql("SHOW TABLES FROM spanlane")
    }
    headings = re.findall(r"^## `(\w+)`$", PAGES["docs/reference/sql.md"], re.M)
    documented = {view: first_cells(section("docs/reference/sql.md", f"`{view}`")) for view in headings}
    more = {"has_ai_step", "rerun_of"}
    assert views == documented | {f"all_{view}": documented[view] | more for view in ("runs", "steps")}


def test_every_metric_is_documented(demo):
    served = re.findall(r"^# TYPE (spanlane_\w+)(?<!_created) ", demo.http.get("/metrics").text, re.M)
    assert set(served) == first_cells(section("docs/reference/server.md", "Metrics"))


def test_every_area_of_the_benchmark_is_documented():
    assert {path.stem for path in ROOT.glob("bench/areas/[!_]*.py")} <= first_cells(
        PAGES["docs/internals/performance.md"]
    )


def test_every_package_and_table_is_in_the_architecture():
    package = ROOT / "processor/spanlane"
    folders = {f"{path.parent.name}/" for path in package.glob("*/__init__.py")}
    schema = "".join(path.read_text(encoding="utf-8") for path in package.glob("store/sql/migration_*.sql"))
    tables = set(re.findall(r"CREATE TABLE IF NOT EXISTS spanlane_store\.(\w+)", schema))
    assert tables and folders | tables <= first_cells(PAGES["docs/internals/architecture.md"])


def test_the_readme_leads_to_an_index_of_every_page():
    def linked_from(page):
        paths = re.findall(r"\]\(([^)#]+)", PAGES[page])
        return {posixpath.normpath(posixpath.join(posixpath.dirname(page), path)) for path in paths}

    assert "docs/README.md" in linked_from("README.md")
    assert set(PAGES) - linked_from("docs/README.md") <= {"README.md", "docs/README.md"}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", PAGES[page])):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text(encoding="utf-8")), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("query", examples("sql", "(?!CREATE USER)"))
def test_sql_examples_find_rows(query, demo):
    assert demo.sql(query)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize("script", examples("sh", "curl "))
def test_curl_examples_succeed(script, demo):
    script = script.replace("localhost:4318", demo.url).replace("localhost:8123", demo.sql_url)
    strict = 'set -e; curl() { command curl --fail --silent --show-error --noproxy "*" "$@"; }\n'
    assert subprocess.run(["sh", "-c", strict + script], check=True, stdout=subprocess.PIPE).stdout


def test_the_stated_event_example_is_understood(demo):
    [(_, code)] = BLOCK.findall(section("docs/reference/sending.md", "Stated events"))
    environment = demo.env | {"OTEL_EXPORTER_OTLP_ENDPOINT": demo.url, "OTEL_SERVICE_NAME": "docs", "no_proxy": "*"}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    demo.settle()
    [run] = demo.get("/api/runs", app="docs")["runs"]
    [event] = [event for event in demo.events(run["id"]) if event["debug_type"] == "classification"]
    assert (event["agent"], event["data"]["intent"]) == ("triage", "refund")


@pytest.mark.parametrize("script", examples("sh", r"spanlane (runs|sql|stats|skills usage) ") + PROMPTED)
def test_command_examples_succeed(script, demo, tmp_path):
    if "| jq" in script and not shutil.which("jq"):
        pytest.skip("needs jq")
    strict = f'set -eo pipefail; spanlane() {{ {shlex.quote(sys.executable)} -m spanlane "$@"; }}\n'
    done = subprocess.run(["bash", "-c", strict + script], env=demo.env, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, bool(done.stdout)) == (0, True), done.stderr


def run_first_python_example(page, server, then="", **environment):
    code = next(code for kind, code in BLOCK.findall(PAGES[page]) if kind == "python")
    code = code.replace("port=8123", f"port={server.sql_port}")
    environment = server.env | {"no_proxy": "*"} | environment
    return subprocess.check_output([sys.executable, "-c", code + then], env=environment, text=True, timeout=60).strip()


def test_the_sql_client_example_reads_runs(demo):
    assert run_first_python_example("docs/reference/sql.md", demo, "print(len(runs))") == "10"


def test_the_handler_example_makes_a_run(demo):
    run_first_python_example("docs/reference/handlers.md", demo)
    demo.settle()
    assert [run["status"] for run in demo.get("/api/runs", app="shop", session_id="s-1")["runs"]] == ["ok"]


def test_the_skill_example_registers_and_runs(demo, tmp_path):
    call = "print(shorten('one two three', 2))"
    assert run_first_python_example("docs/reference/skills.md", demo, call, SPANLANE_CACHE=str(tmp_path)) == "one two"
    assert demo.get("/api/skills/shorten@1.0.0")["description"] == "Keep the first words."


def test_the_prices_example_is_read(tmp_path):
    [(_, text)] = BLOCK.findall(section("docs/reference/server.md", "Prices"))
    (tmp_path / "prices.yaml").write_text(text)
    assert [
        (price.model, price.provider, price.tier, price.rates) for price in read_prices(tmp_path / "prices.yaml")
    ] == [
        ("house-model", None, None, {"input_tokens": 0.2, "output_tokens": 0.6}),
        ("house-model", None, "priority", {"input_tokens": 0.4, "output_tokens": 1.2}),
        ("gpt-4o", "azure", None, {"input_tokens": 2.2, "output_tokens": 8.8, "cache_read_tokens": 1.1}),
        ("house-ears", None, None, {"audio_seconds": 0.3}),
    ]
