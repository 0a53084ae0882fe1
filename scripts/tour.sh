#!/usr/bin/env bash
# Runs every numbered nc session in order. SERVER names the binary; the default is build/miftah.
set -euo pipefail

passed=0
failed=0
for session in "$(dirname "$0")"/[0-9][0-9]-*.sh; do
  printf '\n=== %s ===\n' "${session##*/}"
  if "$session"; then ((++passed)); else ((++failed)); fi
done
printf '\n%d passed, %d failed\n' "$passed" "$failed"
((failed == 0))
