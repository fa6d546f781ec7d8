"""The package installs and serves away from the checkout. Its dependencies come from this environment."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from serving import Server, clean_environment

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
RUN_TIME = [Requirement(line) for line in PROJECT["project"]["dependencies"]]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(*arguments):
    run(sys.executable, "-m", "pip", *arguments, "--no-deps", "--no-index", "--no-build-isolation")


def wheel(folder):
    """By way of the source archive, which must then be whole too."""
    run(sys.executable, "-m", "hatchling", "build", "--target", "sdist", "--directory", folder, cwd=ROOT)
    pip("wheel", *folder.glob("*.tar.gz"), "--wheel-dir", folder)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_installs_and_serves_from_elsewhere(source, tmp_path, monkeypatch):
    site = tmp_path / "site"
    pip("install", source(tmp_path), "--target", site)
    monkeypatch.chdir(tmp_path)
    installed = {"PYTHONPATH": str(site)}
    where = run(sys.executable, "-c", "import spanlane; print(spanlane.__file__)", env=clean_environment(**installed))
    assert Path(where.strip()).is_relative_to(site)

    with Server(tmp_path / "data", env=installed) as server:
        run(site / "bin" / "spanlane", "demo", "--runs", "3", env=server.env)
        server.settle()
        assert server.sql("SELECT toUInt8(count()) AS n FROM runs") == [{"n": 3}]
        assert server.http.get("/docs").is_success


def test_the_source_imports_only_run_time_dependencies():
    """`make run` installs no others, and no other test would notice."""
    imported = set()
    for path in (ROOT / "processor").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    declared = {canonicalize_name(requirement.name) for requirement in RUN_TIME}
    provided = {
        name for name, owners in packages_distributions().items() if declared & set(map(canonicalize_name, owners))
    }
    zstd = {"backports" if sys.version_info >= (3, 14) else "compression"}
    # Only pytest itself loads the plugin.
    assert imported - provided - sys.stdlib_module_names - zstd == {"spanlane", "pytest"}


def test_every_dependency_has_a_pin_that_fits():
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    matches = [re.fullmatch(r"([\w-]+)==([\w.]+)( ; .*)?", line) for line in lines]
    assert all(matches), "a line is a name and a version, with no address"
    pins = {match[1]: match[2] for match in matches}
    for requirement in [*RUN_TIME, *map(Requirement, PROJECT["dependency-groups"]["dev"])]:
        pin = pins.get(canonicalize_name(requirement.name))
        assert pin and requirement.specifier.contains(pin, prereleases=True), f"{requirement}: run `make pins`"


def test_make_names_the_python_that_it_needs(tmp_path):
    old = tmp_path / "python3.10"
    old.write_text(f"#!{sys.executable}\nimport sys\nsys.version_info = (3, 10, 0)\nexec(sys.argv[2])\n")
    old.chmod(0o755)
    done = subprocess.run(
        ["make", "-f", ROOT / "Makefile", "run", f"PYTHON={old}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode != 0
    assert "needs Python 3.11 or newer" in done.stderr
    assert not (tmp_path / ".venv").exists()
