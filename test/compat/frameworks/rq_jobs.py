"""RQ's worker imports the jobs from here. Run as a program, it queues them and reports the results."""

import json
import os
import time
from datetime import timedelta

from redis import Redis
from rq import Queue, Retry, Worker, get_current_job
from rq.command import send_stop_job_command


def square(number):
    return number * number


def square_of_dependency():
    return square(get_current_job().dependency.return_value())


def flaky():
    attempt = get_current_job().connection.incr("attempts")
    if attempt < 3:
        raise ValueError("not yet")
    return attempt


def doomed():
    raise ValueError("no such customer")


def endless():
    get_current_job().connection.rpush("started", 1)
    time.sleep(60)


def ending(job):
    while job.get_status() not in ("finished", "failed", "stopped"):
        time.sleep(0.05)
    return job.get_status()


def result(job):
    ending(job)
    return job.return_value()


def main():
    redis = Redis.from_url(os.environ["REDIS_URL"])
    queue = Queue(connection=redis)
    squares = [queue.enqueue("rq_jobs.square", number) for number in range(5)]
    dependent = queue.enqueue("rq_jobs.square_of_dependency", depends_on=squares[3])
    later = queue.enqueue_in(timedelta(seconds=1), "rq_jobs.square", 7)
    retried = queue.enqueue("rq_jobs.flaky", retry=Retry(max=2))
    failed = queue.enqueue("rq_jobs.doomed")
    report = {
        # This waits in XREAD BLOCK.
        "squares": [job.latest_result(timeout=30).return_value for job in squares],
        "dependent": result(dependent),
        "later": result(later),
        "attempts": result(retried),
        "failure": [ending(failed), failed.latest_result().exc_string.splitlines()[-1]],
        "workers": Worker.count(queue=queue),
    }

    # Commands reach the worker by publish and subscribe.
    running = queue.enqueue("rq_jobs.endless")
    redis.blpop("started")
    send_stop_job_command(redis, running.id)
    print(json.dumps(report | {"interrupted": ending(running)}))


if __name__ == "__main__":
    main()
