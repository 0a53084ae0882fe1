"""Has two Flask applications share a quota under each strategy, and reports their answers."""

import json
import os

from flask import Flask
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address


def application(strategy):
    app = Flask(__name__)
    limiter = Limiter(get_remote_address, app=app, storage_uri=os.environ["REDIS_URL"], strategy=strategy,
                      key_prefix=strategy)
    app.get("/")(limiter.limit("3 per hour")(lambda: "welcome"))
    return app.test_client(), limiter


def answers(strategy):
    (first, limiter), (second, _) = application(strategy), application(strategy)
    report = {
        "shared": [client.get("/").status_code for client in (first, second, first, second, first)],
        "other_visitor": first.get("/", environ_base={"REMOTE_ADDR": "127.0.0.2"}).status_code,
    }
    limiter.reset()
    return report | {"after_reset": second.get("/").status_code}


print(json.dumps({strategy: answers(strategy)
                  for strategy in ("fixed-window", "moving-window", "sliding-window-counter")}))
