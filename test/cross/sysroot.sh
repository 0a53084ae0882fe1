#!/usr/bin/env bash
# Unpacks Debian's arm64 packages into DIRECTORY: sysroot/ to build against, guest/ to run in, and the kernel.
# apt works from a state directory of its own, so the machine's packages and architectures stay as they are.
set -euo pipefail

directory=$(realpath -m "${1:?usage: sysroot.sh DIRECTORY}")
rm -rf "$directory"/{apt,sysroot,guest}
mkdir -p "$directory/apt/lists/partial"
cd "$directory"
touch apt/status
options=(-o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
         -o Dir::State="$PWD/apt" -o Dir::State::status="$PWD/apt/status" -o Dir::Cache="$PWD/apt"
         -o Dir::Etc::SourceParts="$PWD/apt/sources")

# Only Debian's own sources are sure to offer arm64.
mkdir apt/sources
cp /etc/apt/sources.list.d/debian.* apt/sources 2>/dev/null || true
apt-get "${options[@]}" -qq update

# Usage: unpack TREE PACKAGE...
unpack() {
  local archives=$PWD/apt/$1 archive
  mkdir -p "$archives/partial"
  apt-get "${options[@]}" -o Dir::Cache::archives="$archives" -qq --download-only --no-install-recommends install "${@:2}"
  for archive in "$archives"/*.deb; do dpkg-deb --extract "$archive" "$1"; done
}

unpack sysroot libspdlog-dev libcli11-dev libxxhash-dev libaio-dev libluajit-5.1-dev libmd-dev doctest-dev \
  lua-cjson-dev libmsgpack-dev libssl-dev libc6-dev
unpack guest busybox bash coreutils netcat-openbsd libspdlog1.10 libxxhash0 libaio1 libluajit-5.1-2 libmd0 libssl3
rm -rf guest/usr/share/{doc,info,locale,man}

# A link to /lib/... would lead out of the sysroot, to the libraries of this machine.
find sysroot -type l -lname '/*' | while read -r link; do ln -sfnr "sysroot$(readlink "$link")" "$link"; done

kernel=$(apt-cache "${options[@]}" depends linux-image-cloud-arm64 | awk '/Depends:/ { print $2; exit }')
(cd apt && apt-get "${options[@]}" -qq download "$kernel")
dpkg-deb --fsys-tarfile apt/"$kernel"_*.deb | tar -xO --wildcards './boot/vmlinuz-*' >kernel.part
rm -rf apt
mv kernel.part kernel
