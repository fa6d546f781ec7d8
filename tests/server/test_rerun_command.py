"""`spanlane rerun`, from a real program's trace to its rerun."""

import json
import os
import pty
import signal
import subprocess
import sys

import msgspec
import pytest
import rerun_shop
from serving import eventually
from spanlane.rerun import saved

SHOP = [sys.executable, rerun_shop.__file__]
RERUN = [sys.executable, "-m", "spanlane", "rerun"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture(scope="module")
def run_id(server, tmp_path_factory):
    environment = server.env | {"SHOP_RECORD": "1"}
    printed = subprocess.check_output(SHOP, env=environment, cwd=tmp_path_factory.mktemp("production"), text=True)
    server.settle()
    return printed.strip()


@pytest.fixture(scope="module")
def file(server, run_id, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("saved") / "refund.json")
    assert "def test_" in subprocess.check_output([*RERUN, run_id, "--save", path], env=server.env, text=True)
    return path


@pytest.fixture
def rerun(server, tmp_path):
    def run(*args, code=0, stdin=subprocess.DEVNULL, **variables):
        done = subprocess.run([*RERUN, *args], env=server.env | variables, cwd=tmp_path, stdin=stdin, **PIPES)
        assert done.returncode == code, done.stderr
        return done

    return run


def python(code):
    return ["--", sys.executable, "-c", code]


def test_an_unchanged_program_reproduces_the_run_and_is_compared(rerun, run_id, tmp_path):
    done = rerun(run_id[:10], "--tools", "recorded", "--json", "--", *SHOP, http_proxy="http://127.0.0.1:1")
    assert json.loads(done.stdout) == {"matched": 2, "recorded": 2, "divergence": None}
    assert "Answer  both   Refunded." in done.stderr and f"spanlane compare {run_id} " in done.stderr
    assert not (tmp_path / "refunded").exists()


def test_a_changed_prompt_is_named_safely(rerun, server, run_id, file):
    done = rerun(file, "--tools", "live", "--json", "--", *SHOP, code=1, SHOP_PROMPT="Be \x1b[31mkind.")
    divergence = json.loads(done.stdout)["divergence"]
    first = next(step for step in server.get(f"/api/runs/{run_id}/spans")["spans"] if step["kind"] == "llm")
    assert divergence["span_id"] == first["span_id"] and "brief" in divergence["reason"]
    assert "kind" in done.stderr and "\x1b" not in done.stderr + done.stdout


def test_stopping_early_or_failing_afterwards_is_a_failure(rerun, file):
    assert "1 of 2 model calls" in rerun(file, "--tools", "live", "--", *SHOP, code=1, SHOP_TURNS="1").stderr
    done = rerun(file, "--tools", "live", "--", "sh", "-c", '"$@"; exit 3', "sh", *SHOP, code=1)
    assert done.stdout == "Refunded.\n" and "No divergence" in done.stderr and "exited with 3" in done.stderr


def test_with_no_choice_of_tools_and_no_terminal_nothing_starts(rerun, file, tmp_path):
    assert "refund  (1 call)" in rerun(file, "--", "touch", "started", code=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("typed", "acts"), [(b"\n", False), (b"yes\nlive\n", True)])
def test_a_terminal_is_asked_about_tools(rerun, file, tmp_path, typed, acts):
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
        keys.write(typed)
        rerun(file, "--", *SHOP, stdin=stdin)
    assert (tmp_path / "refunded").exists() == acts


def test_the_program_gets_the_input_and_no_real_key(rerun, file):
    key = "a-real-key-of-some-length"
    keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "MY_COPY"), key)
    done = rerun(file, "--tools", "live", *python("import json, os; print(json.dumps({**os.environ}))"), code=1, **keys)
    assert json.loads(done.stdout)["SPANLANE_RERUN_INPUT"] == rerun_shop.QUESTION and key not in done.stdout
    assert "takes its address from OPENAI_BASE_URL" in done.stderr


@pytest.mark.parametrize("text", ["长" * 50_000, "a\0b"], ids=["long", "nul"])
def test_an_input_that_no_variable_holds_comes_in_a_file(rerun, file, tmp_path, text):
    saved.save(msgspec.structs.replace(saved.load(file), input=text), tmp_path / "big.json")
    script = 'printf %s "$SPANLANE_RERUN_INPUT"; cat "$SPANLANE_RERUN_INPUT_FILE"'
    done = rerun("big.json", "--tools", "live", "--", "sh", "-c", script, code=1, SPANLANE_RERUN_INPUT="stale")
    assert done.stdout == text and "SPANLANE_RERUN_INPUT_FILE" in done.stderr


def test_a_run_that_lacks_something_is_refused_before_the_program_starts(rerun, file, tmp_path):
    saved.save(msgspec.structs.replace(saved.load(file), lacks=["Turn on capture."]), tmp_path / "bare.json")
    assert "Turn on capture." in rerun("bare.json", "--", "touch", "started", code=1).stderr
    assert not (tmp_path / "started").exists()


def test_ctrl_c_in_a_debugger_leaves_the_stand_in_serving(server, file, tmp_path):
    command = [*RERUN, file, "--tools", "recorded", "--", sys.executable, "-m", "pdb", rerun_shop.__file__]
    options = {"env": server.env | {"PYTHONUNBUFFERED": "1"}, "cwd": tmp_path, "stdin": subprocess.PIPE}
    with subprocess.Popen(command, **options, **PIPES) as process:
        assert "rerun_shop.py" in process.stdout.readline()
        # Python's input() can lose a signal that comes just as it prompts, so the debugger is kept busy instead.
        process.stdin.write("!import time; print('ready'); any(map(time.sleep, [0.05] * 1200))\n")
        process.stdin.flush()
        assert any("ready" in text for text in process.stdout)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.stdout.readline()
        printed, said = process.communicate("continue\nquit\n")
    assert (process.returncode, "Refunded." in printed) == (0, True), said


def test_ending_the_command_ends_the_program(server, file):
    program = python("import os, time; print(os.getpid(), flush=True); time.sleep(60)")
    with subprocess.Popen([*RERUN, file, "--tools", "live", *program], env=server.env, **PIPES) as process:
        child = int(process.stdout.readline())
        process.terminate()
        assert "ended by signal 15" in process.communicate()[1]
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_serve_gives_a_shell_its_variables_and_reports_at_ctrl_c(server, file, tmp_path):
    exports = tmp_path / "exports"
    command = [*RERUN, file, "--tools", "recorded", "--serve"]
    with exports.open("w") as out, subprocess.Popen(command, env=server.env, **PIPES | {"stdout": out}) as process:
        try:
            eventually(exports.read_text)
            subprocess.run(["sh", "-c", '. ./exports; "$@"', "sh", *SHOP], env=server.env, cwd=tmp_path, check=True)
        finally:
            process.send_signal(signal.SIGINT)
        assert "2 of 2 model calls matched" in process.communicate()[1]
    assert process.returncode == 0 and not (tmp_path / "refunded").exists()


def test_serve_does_not_print_the_api_key(server, file, tmp_path):
    exports = tmp_path / "exports"
    env = server.env | {"SPANLANE_API_KEY": "my-own-key", "OTEL_EXPORTER_OTLP_ENDPOINT": "https://collector.example"}
    command = [*RERUN, file, "--tools", "recorded", "--serve"]
    with exports.open("w") as out, subprocess.Popen(command, env=env, stdout=out) as process:
        try:
            assert "my-own-key" not in eventually(exports.read_text)
        finally:
            process.send_signal(signal.SIGINT)
    script = '. ./exports; echo "$OTEL_EXPORTER_OTLP_HEADERS"'
    shell = subprocess.run(["sh", "-c", script], env=env, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert shell.stdout == "authorization=Bearer%20my-own-key\n"


def test_serve_as_json_says_where_the_api_key_goes(server, file):
    env = server.env | {"SPANLANE_API_KEY": "my-own-key", "OTEL_EXPORTER_OTLP_ENDPOINT": "https://collector.example"}
    with subprocess.Popen([*RERUN, file, "--tools", "recorded", "--serve", "--json"], env=env, **PIPES) as process:
        line = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert "my-own-key" not in line + "".join(process.communicate())
    served = json.loads(line)
    assert "OTEL_EXPORTER_OTLP_TRACES_HEADERS" in served["append_api_key"]
    assert {served["environment"][name] for name in served["append_api_key"]} == {"authorization=Bearer%20"}


def test_a_program_that_is_started_gets_the_api_key(rerun, file):
    given = {"SPANLANE_API_KEY": "my-own-key", "OTEL_EXPORTER_OTLP_ENDPOINT": "https://collector.example"}
    done = rerun(file, "--tools", "live", "--", "printenv", "OTEL_EXPORTER_OTLP_HEADERS", code=1, **given)
    assert done.stdout == "authorization=Bearer%20my-own-key\n"


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["FILE"], 2, "give your program after --"),
        (["FILE", "--serve", "--", "true"], 2, "not both"),
        (["FILE", "--limit", "3", "--", "true"], 2, "without --filter"),
        (["FILE", "--", "no-such-program"], 1, "can't start no-such-program"),
        (["--", "python", "app.py"], 1, "neither a run's id nor a file"),
    ],
)
def test_mistakes_are_named(rerun, file, args, code, words):
    assert words in rerun(*(file if arg == "FILE" else arg for arg in args), code=code, COLUMNS="200").stderr
