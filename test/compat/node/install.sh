#!/usr/bin/env bash
# Prints the directory of the locked npm packages under build/, installing them when the lock has changed.
set -euo pipefail

cd "$(dirname "$0")"
packages=$(cd ../../.. && pwd)/build/compat/node
if ! cmp -s package-lock.json "$packages/installed.json"; then
  mkdir -p "$packages"
  cp package{,-lock}.json "$packages"
  (cd "$packages" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2)
  cp package-lock.json "$packages/installed.json"
fi
echo "$packages/node_modules"
