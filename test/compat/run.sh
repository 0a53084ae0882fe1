#!/usr/bin/env bash
# Installs the reference servers and the client libraries under build/, then tests $SERVER against them.
# Arguments go to pytest, for example: -k differential --seed 7 --episodes 20000
set -euo pipefail

SERVER=$(realpath -e "${SERVER:?set SERVER to the path of the server}")
cd "$(dirname "$0")/../.."

VALKEY_BIN=$(scripts/conda-env.sh valkey valkey-server=9.1)
REDIS_BIN=$(scripts/conda-env.sh redis redis-server=8.8)
clients=$(scripts/conda-env.sh clients python=3.13 redis-py=7 django=6 django-redis=6 pytest)
FRAMEWORKS_BIN=$(scripts/conda-env.sh frameworks python=3.13 redis-py=7 celery=5 rq=2 flask-limiter=3)
export SERVER VALKEY_BIN REDIS_BIN FRAMEWORKS_BIN PATH=$clients:$PATH

packages=$PWD/build/compat/node
if ! cmp -s test/compat/node/package-lock.json "$packages/installed.json"; then
  mkdir -p "$packages"
  cp test/compat/node/package{,-lock}.json "$packages"
  (cd "$packages" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error)
  cp test/compat/node/package-lock.json "$packages/installed.json"
fi

export NODE_PATH=$packages/node_modules PYTHONDONTWRITEBYTECODE=1
exec python -m pytest -q --tb=short -p no:cacheprovider test/compat "$@"
