"""kill -9 at random moments, over and over, on one data folder."""

import os
import random
import subprocess
import time

from serving import Server
from traffic import Traffic

ROUNDS = int(os.environ.get("SOAK_ROUNDS", "100"))


def test_no_acknowledged_span_is_lost_or_counted_twice(tmp_path):
    began = time.monotonic()
    with Server(tmp_path) as server, Traffic(server) as traffic:
        start_seconds = time.monotonic() - began
        traffic.flows()
        server.kill()
        for number in range(ROUNDS):
            if number % 3 == 0:  # while it starts, with the last round's runs still to recover
                server.process = subprocess.Popen(server.command, env=server.env)
                time.sleep(random.uniform(0.3, 1) * start_seconds)
            else:  # while it recovers, or under load
                began = time.monotonic()
                server.start()
                start_seconds = time.monotonic() - began
                if number % 3 == 2:
                    traffic.flows(1)
                time.sleep(random.uniform(0, 0.7))
            assert server.process.poll() is None, server.log()
            server.kill()
            print(f"round {number + 1}: {traffic.acknowledged.copy().total()} spans acknowledged", flush=True)
        server.start()
        traffic.finish()
        traffic.check()
        assert "Traceback" not in server.log()
