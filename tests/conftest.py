import signal

import pytest
from hypothesis import settings
from serving import Server, stand_in

pytest_plugins = ["browser"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared by all tests: each looks only at its own runs."""
    with Server(tmp_path_factory.mktemp("embedded")) as running:
        yield running


@pytest.fixture(scope="session")
def remote_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remote")
    with stand_in(folder / "clickhouse") as clickhouse, Server(folder / "unused", *clickhouse.flags) as running:
        yield running


@pytest.fixture(params=["server", "remote_server"])
def either(request):
    """A server on each of the two stores."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["embedded", "remote"])
def store_flags(request, tmp_path):
    """For a test that starts and stops servers of its own, on each of the two stores."""
    if request.param == "embedded":
        yield ()
    else:
        with stand_in(tmp_path / "stand-in") as clickhouse:
            yield clickhouse.flags
