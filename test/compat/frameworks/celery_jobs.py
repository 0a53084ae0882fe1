"""Celery's worker imports the tasks from here. Run as a program, it sends them and reports the results."""

import json
import os

from celery import Celery, chord

app = Celery("celery_jobs", broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])


@app.task
def square(number):
    return number * number


@app.task
def total(numbers):
    return sum(numbers)


@app.task(bind=True)
def flaky(task):
    if task.request.retries < 2:
        raise task.retry(countdown=0.1)
    return task.request.retries


@app.task
def doomed():
    raise ValueError("no such customer")


if __name__ == "__main__":
    print(json.dumps({
        "single": square.delay(7).get(),
        "chain": (square.s(3) | square.s())().get(),
        "chord": chord(square.s(number) for number in range(20))(total.s()).get(),
        "retries": flaky.delay().get(),
        "failure": repr(doomed.delay().get(propagate=False)),
        # Remote control reaches the workers by publish and subscribe.
        "ping": [answer for reply in app.control.ping(timeout=30, limit=1) for answer in reply.values()],
    }))
