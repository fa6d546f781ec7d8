"""The hooks that pytest calls. Every project that has spanlane installed loads this, so it imports only pytest."""

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from spanlane.rerun.stand_in import StandIn
    from spanlane.rerun.testing.rerun import Rerun

MARKER = "spanlane"
_STAND_IN: "pytest.StashKey[StandIn]" = pytest.StashKey()
_RERUN: "pytest.StashKey[Rerun]" = pytest.StashKey()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f'{MARKER}(path, tools="recorded", allow=()): serve the model\'s replies from a run that '
        "`spanlane rerun --save` wrote, and block every connection except to the `host:port` addresses in `allow`.",
    )


@contextmanager
def _placeholder_keys(wanted: bool) -> Iterator[None]:
    """A provider's client can't be made without a key, and apps make theirs on import, before any test starts."""
    missing = [name for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY") if wanted and not os.environ.get(name)]
    with pytest.MonkeyPatch.context() as patch:
        for name in missing:
            patch.setenv(name, "spanlane-placeholder")
        yield


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, object, object]:
    marked = isinstance(collector, pytest.Module) and f"mark.{MARKER}(".encode() in collector.path.read_bytes()
    with _placeholder_keys(marked):
        return (yield)


@pytest.fixture(autouse=True)
def _spanlane(request: pytest.FixtureRequest) -> Iterator[None]:
    """This is automatic so that it comes before the test's other fixtures, which may make clients or call a model."""
    marker = request.node.get_closest_marker(MARKER)
    if marker is None:
        yield
        return

    from spanlane.rerun.stand_in import StandIn
    from spanlane.rerun.testing.rerun import read_marker, rerunning

    folders = request.path.parent, request.config.rootpath, request.config.invocation_params.dir
    recording, tools, allowed = read_marker(marker, *folders)
    # One serves the whole session, because a client that an app keeps from one test to the next keeps its address.
    if _STAND_IN not in request.config.stash:
        stand_in = request.config.stash[_STAND_IN] = StandIn().__enter__()
        request.config.add_cleanup(lambda: stand_in.__exit__(None, None, None))
    with rerunning(request.config.stash[_STAND_IN], recording, tools, allowed) as running:
        request.node.stash[_RERUN] = running
        yield
        del request.node.stash[_RERUN]


@pytest.fixture
def rerun(request: pytest.FixtureRequest, _spanlane: None) -> "Rerun":
    """The saved run that the test's `spanlane` marker names, with its `input`, `tools_called` and `answer`."""
    if _RERUN not in request.node.stash:
        pytest.fail(f'Name the saved run above the test: @pytest.mark.{MARKER}("FILE").', pytrace=False)
    running: Rerun = request.node.stash[_RERUN]
    return running


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    """A divergence fails the test even if the app caught the stand-in's error, as frameworks do for a sub-agent."""
    __tracebackhide__ = True
    running = item.stash.get(_RERUN, None)
    if running is None:
        return (yield)
    try:
        result = yield
    except Exception as error:
        if complaint := running.complaint():
            error.add_note(complaint)
        raise
    if running.diverged():
        pytest.fail(running.complaint(), pytrace=False)
    return result
