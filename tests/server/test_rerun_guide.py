"""The guide to rerunning is followed as it is written, from a problem to a passing test."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from frameworks import tunnel
from test_docs import BLOCK, ROOT, section
from test_live_frameworks import FRAMEWORKS, offline  # noqa: F401

SHELL = """
import os, subprocess, sys
sys.path.insert(0, sys.argv[1])
import tunnel
url = tunnel.entrance(sys.argv[2])
sys.exit(subprocess.run(["sh", "-c", sys.argv[3]], env=os.environ | {"SPANLANE_URL": url}).returncode)
"""


def test_the_guide_leads_from_a_problem_to_a_passing_test(server, offline, tmp_path):  # noqa: F811
    blocks = BLOCK.findall(section("docs/guides/reproduce-and-test.md", "From a problem to a passing test"))
    lines = [line for kind, code in blocks if kind == "sh" for line in code.splitlines()]
    [test] = [code for kind, code in blocks if kind == "python"]
    traffic, problems, show, copy, reproduce, fix, prove, save, run_test = lines
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    desk = tmp_path / "desk"
    ids = {}

    with tempfile.TemporaryDirectory() as folder, tunnel.exit_to(urlsplit(server.url).port, f"{folder}/api"):

        def follow(line, cwd, exits=0):
            for name, value in ids.items():
                line = line.replace(name, value)
            done = subprocess.run(
                [*offline, sys.executable, "-c", SHELL, FRAMEWORKS, f"{folder}/api", line],
                env={"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "COLUMNS": "200"},
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=300,
            )
            print(f"$ {line}\n{done.stdout}")
            assert done.returncode == exits
            return done.stdout

        assert follow(traffic, tmp_path).count("Paying back") == 5
        server.settle()
        [problem] = server.get("/api/problems", filter="app:refunds")["problems"]
        ids |= {"PROBLEM": problem["id"], "RUN": problem["example"]["run_id"]}
        assert problem["runs"] == 3
        assert "JSONDecodeError" in follow(problems, tmp_path)
        assert ids["RUN"][:8] in follow(show, tmp_path)
        follow(copy, tmp_path)

        reproduced = follow(reproduce, desk, exits=1)
        assert "JSONDecodeError" in reproduced
        assert "Paying back" not in reproduced

        follow(fix, desk)
        assert len(re.findall(r"^\w{8} +\w{8} +fixed", follow(prove, desk), re.M)) == 3
        printed = follow(save, desk)
        assert {line for line in test.splitlines() if "handle" not in line} <= set(printed.splitlines())
        (desk / "test_desk.py").write_text(test)
        assert "1 passed" in follow(run_test, desk)

        (desk / "app.py.bak").replace(desk / "app.py")
        assert "JSONDecodeError" in follow(run_test, desk, exits=1)
