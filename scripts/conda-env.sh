#!/usr/bin/env bash
# Prints the bin directory of a conda-forge environment under build/, creating it on first use.
# Usage: conda-env.sh NAME PACKAGE...
set -euo pipefail

prefix=$(cd "$(dirname "$0")/.." && pwd)/build/conda/$1
shift
if [[ $(cat "$prefix/.packages" 2>/dev/null) != "$*" ]]; then
  command -v micromamba >/dev/null || { echo "micromamba is needed to install: $*" >&2; exit 1; }
  rm -rf "$prefix"
  micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2
  echo "$*" >"$prefix/.packages"
fi
echo "$prefix/bin"
