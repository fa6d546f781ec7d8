"""The job runner keeps a job going through errors, and stops it in order."""

import threading
from contextlib import closing

import pytest
from spanlane.common.jobs import DONE, Job, JobRunner
from spanlane.store.engines.engine import StoreError


@pytest.mark.parametrize(("error", "has_traceback"), [(KeyError("a bug"), True), (StoreError("it is down"), False)])
def test_a_job_outlives_an_error_and_is_not_run_again_once_done(caplog, error, has_traceback):
    rounds, recovered = [], threading.Event()

    def run():
        rounds.append(None)
        if len(rounds) == 1:
            raise error
        recovered.set()
        return DONE

    with closing(JobRunner()) as runner:
        runner.start([Job("count sheep", run, every=0)])
        assert recovered.wait(30)
    failure, recovery = caplog.records
    assert failure.getMessage() == f"Could not count sheep: {error!r}"
    assert bool(failure.exc_info) == has_traceback
    assert recovery.getMessage() == "Able to count sheep again"
    assert len(rounds) == 2


def test_closing_wakes_a_waiting_job_and_lets_it_finish():
    waiting, woken, finished = threading.Event(), threading.Event(), []

    def run():
        waiting.set()
        woken.wait()

    with closing(JobRunner()) as runner:
        runner.start([Job("wait", run, every=0, interrupt=woken.set, finish=lambda: finished.append(woken.is_set()))])
        assert waiting.wait(30)
    assert finished == [True]


def test_a_job_that_hangs_holds_up_neither_another_nor_an_impatient_close():
    hanging, released, other_ran, finished = (threading.Event() for _ in range(4))

    def hang():
        hanging.set()
        released.wait(60)

    runner = JobRunner()
    runner.start([Job("hang", hang, every=0, finish=finished.set), Job("go on", other_ran.set, every=0.01)])
    assert hanging.wait(30) and other_ran.wait(30)
    runner.close(patience=0.01)
    assert not finished.is_set()
    released.set()
    assert finished.wait(30)
