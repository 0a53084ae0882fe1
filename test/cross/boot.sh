#!/usr/bin/env bash
# Boots the arm64 kernel in DIRECTORY with no network device, and runs init.sh in it. Further words go to doctest.
# User-mode emulation would not do: it hands out this machine's addresses, which are a bit shorter than arm64's.
set -euo pipefail

directory=$(realpath "${1:?usage: boot.sh DIRECTORY [DOCTEST_FLAG...]}")
cd "$(dirname "$0")/../.."
guest=$directory/guest

rm -rf "$guest/miftah"
mkdir -p "$guest/miftah/build"
cp -r --parents scripts test/cross test/store "$guest/miftah"
cp "$directory/miftah" "$directory/unit-tests" "$guest/miftah/build"
printf '%s\n' --no-colors "${@:2}" >"$guest/miftah/doctest-flags"
ln -sf nc.openbsd "$guest/bin/nc"
(cd "$guest" && find . | cpio --quiet -o -H newc -R 0:0) >"$directory/initramfs"

timeout --foreground 30m qemu-system-aarch64 -machine virt -cpu cortex-a72 -m 4G -nic none -no-reboot \
  -display none -monitor none -serial stdio -kernel "$directory/kernel" -initrd "$directory/initramfs" \
  -append 'console=ttyAMA0 quiet panic=-1 rdinit=/miftah/test/cross/init.sh' </dev/null |
  tee "$directory/console.log"

# QEMU's exit status says nothing of what happened inside.
grep -q '^arm64: all passed' "$directory/console.log"
