#!/bin/bash
# Process 1 of the machine that boot.sh starts: runs the tests, prints the verdict and switches off.
set -euo pipefail
(($$ == 1)) || { echo "init.sh runs only inside the emulated machine; use make cross" >&2; exit 2; }

export PATH=/usr/bin:/bin:/busybox
trap 'busybox poweroff -f' EXIT
mkdir /busybox
/bin/busybox --install -s /busybox
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
ln -s /proc/self/fd /dev/fd
ip link set lo up
cd /miftah
uname -srm

failed=()
mapfile -t doctest_flags <doctest-flags
test/cross/scripts-and-restart.sh || failed+=("scripts and restart")
scripts/tour.sh || failed+=("nc sessions")
build/unit-tests "${doctest_flags[@]}" || failed+=("unit tests")

if ((${#failed[@]})); then printf 'arm64: FAILED: %s\n' "${failed[@]}"; else echo 'arm64: all passed'; fi
