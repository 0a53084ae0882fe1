"""Runs the programs in frameworks/, each with a server and a worker of its own, and checks their reports."""

import contextlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from processes import HOST, ROOT, miftah, run, running

PROGRAMS = ROOT / "test/compat/frameworks"
BIN = Path(os.environ["FRAMEWORKS_BIN"])
SQUARES = [number * number for number in range(20)]
THREE_OF_FIVE = [True, True, True, False, False]
LARAVEL_QUEUE = ["php", PROGRAMS / "laravel_queue.php"]
LARAVEL_QUEUE_REPORT = {"now": [str(square) for square in SQUARES], "later": ["49"],
                        "errors": ["attempt 1", "attempt 2", "attempt 3"], "failed": ["attempt 3"]}


@dataclass
class Job:
    program: list
    report: dict
    worker: list | None = None
    environment: dict = field(default_factory=dict)


JOBS = {
    "sidekiq": Job(
        program=["ruby", PROGRAMS / "sidekiq_jobs.rb"],
        worker=["sidekiq", "--require", PROGRAMS / "sidekiq_jobs.rb"],
        report={"now": SQUARES, "later": [49], "attempts": "2", "dead": ["no such customer"],
                "processed": 24, "failed": 2, "waiting": 0}),
    "rails-cache": Job(
        program=["ruby", PROGRAMS / "rails_cache.rb"],
        report={"fetched": ["first", "first"], "added": [False, True], "large": 110000,
                "users": [{"name": "Ada"}, {"name": "Bo"}, {"name": "nobody"}],
                "after_delete": {"page": "first"}, "visits": 90, "brief": "OK", "after_clear": ["outside"]}),
    "laravel-queue": Job(
        program=LARAVEL_QUEUE, worker=[*LARAVEL_QUEUE, "work"], report=LARAVEL_QUEUE_REPORT),
    "laravel-blocking-queue": Job(
        program=LARAVEL_QUEUE, worker=[*LARAVEL_QUEUE, "work"], report=LARAVEL_QUEUE_REPORT,
        environment={"BLOCK_FOR": "1"}),
    "laravel-tags-and-throttle": Job(
        program=["php", PROGRAMS / "laravel_cache.php"],
        report={"tagged": ["painter", "poet"], "without_authors": ["painter", None],
                "without_people": [None, None], "left_behind": [], "lock": [True, False, False, True, True],
                "rate_limiter": THREE_OF_FIVE, "throttle": THREE_OF_FIVE, "funnel": ["busy", "entered"]}),
    "symfony-tags-and-lock": Job(
        program=["php", PROGRAMS / "symfony.php"],
        report={"computed": [1, 1, 1], "cached": [1, 1, 1], "without_red": [3, 1, 3],
                "without_pear": [3, 4, 3], "after_clear": [], "succeeded": [True, True, True],
                "exclusive": [True, False, False], "held": [True, False], "shared": [True, True, False],
                "released": True}),
    "celery": Job(
        program=[BIN / "python", PROGRAMS / "celery_jobs.py"],
        # The default is a process for every core.
        worker=[BIN / "celery", "--app", "celery_jobs", "worker", "--concurrency", 2],
        report={"single": 49, "chain": 81, "chord": sum(SQUARES), "retries": 2,
                "failure": "ValueError('no such customer')", "ping": [{"ok": "pong"}]}),
    "rq": Job(
        program=[BIN / "python", PROGRAMS / "rq_jobs.py"],
        worker=[BIN / "rq", "worker", "--with-scheduler"],
        report={"squares": SQUARES[:5], "dependent": 81, "later": 49, "attempts": 3, "workers": 1,
                "failure": ["failed", "ValueError: no such customer"], "interrupted": "stopped"}),
    "flask-limiter": Job(
        program=[BIN / "python", PROGRAMS / "flask_limits.py"],
        report=dict.fromkeys(["fixed-window", "moving-window", "sliding-window-counter"], {
            "shared": [200, 200, 200, 429, 429], "other_visitor": 200, "after_reset": 200})),
}


def perform(job, log):
    """The program's output. The worker's goes to the file `log`."""
    with miftah() as port, log.open("w") as output, contextlib.ExitStack() as workers:
        url = f"redis://{HOST}:{port}"
        environment = {"REDIS_URL": url, "RQ_REDIS_URL": url, "PYTHONPATH": str(PROGRAMS)} | job.environment
        if job.worker:
            workers.enter_context(running(*job.worker, environment=environment, stdout=output, stderr=output))
        return run(*job.program, **environment).stdout


@pytest.fixture(scope="module")
def started(request, tmp_path_factory):
    """Starts the selected jobs side by side, since workers mostly wait: Sidekiq's scheduler for 10 s."""
    names = [test.callspec.params["name"] for test in request.session.items if test.module is request.module]
    logs = {name: tmp_path_factory.mktemp(name) / "worker.log" for name in names}
    with ThreadPoolExecutor(len(names)) as pool:
        yield {name: (pool.submit(perform, JOBS[name], log), log) for name, log in logs.items()}


@pytest.mark.parametrize("name", JOBS)
def test_a_framework_does_its_job_unchanged(started, name):
    outcome, log = started[name]
    try:
        output = outcome.result()
    finally:
        print(log.read_text())
    print(output)
    assert json.loads(output.splitlines()[-1]) == JOBS[name].report
