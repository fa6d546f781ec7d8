"""The disk fills. Mounting a small one needs the private mount namespace that `make soak` makes."""

import secrets
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
from serving import Server, eventually
from spans import new_id, post, span
from traffic import Traffic


@pytest.fixture
def disk(tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@contextmanager
def filled(disk, spare=0):
    """Gives a function that takes whatever has come free since."""

    def top_up():
        with suppress(OSError):
            while ballast.write(bytes(1 << 16)):
                pass

    with (disk / "ballast").open("wb", buffering=0) as ballast:
        top_up()
        ballast.truncate(ballast.tell() - spare)
        ballast.seek(0, 2)
        yield top_up
    (disk / "ballast").unlink()


def refusal(server, top_up):
    top_up()
    reply = post(server, [span(new_id())])
    return reply if reply.status_code == 503 else None


def test_it_refuses_stays_readable_and_resumes(disk):
    with Server(disk / "data") as server, Traffic(server, text=lambda: secrets.token_hex(2000)) as traffic:
        # With room to spare it is an insert, a merge or assembly that takes the last of it.
        for spare in (0, 1 << 20, 3 << 20):
            traffic.flows(20)
            eventually(
                lambda: server.get("/api/runs", traces="all")["runs"]
            )  # No run can be listed once the disk is full.
            with filled(disk, spare) as top_up:
                traffic.refusals.clear()
                eventually(lambda: len(traffic.refusals) > 20, 90)
                assert "disk is full" in eventually(lambda: refusal(server, top_up)).json()["message"]
                for _ in range(10):
                    time.sleep(0.2)
                    top_up()
                ready = server.http.get("/readyz")
                assert (ready.status_code, "disk is full" in ready.text) == (503, True)
                run = next(iter(traffic.acknowledged))
                assert server.get(f"/api/runs/{run}")["span_count"] == 11
                assert server.get("/api/runs", traces="all")["runs"]
                assert server.sql("SELECT count() n FROM otel_traces")[0]["n"]
        traffic.flows()
        traffic.finish()
        traffic.check()
        assert server.http.get("/readyz").status_code == 200
        assert "disk is full" in server.log()
        assert len(server.log().splitlines()) < 40, server.log()


def test_a_restart_on_a_full_disk_says_so_and_harms_nothing(disk):
    with Server(disk / "data") as server, Traffic(server) as traffic:
        traffic.flows(20)
        with filled(disk) as top_up:
            eventually(lambda: refusal(server, top_up))
            assert server.stop() == 0
            top_up()
            failed = subprocess.run(server.command, env=server.env, capture_output=True, text=True, timeout=30)
            assert (failed.returncode, "disk is full" in failed.stderr) == (1, True), failed.stderr
        server.start()
        traffic.finish()
        traffic.check()


def test_readiness_returns_without_a_sender(disk):
    with Server(disk / "data") as server:
        with filled(disk) as top_up:
            eventually(lambda: refusal(server, top_up))
            assert server.http.get("/readyz").status_code == 503
        eventually(lambda: server.http.get("/readyz").is_success)
