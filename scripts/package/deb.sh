#!/usr/bin/env bash
# Builds a Debian package. Needs no root.
# Usage: deb.sh BINARY VERSION OUTPUT_DIR
set -euo pipefail

(($# == 3)) || { echo "usage: deb.sh BINARY VERSION OUTPUT_DIR" >&2; exit 2; }
binary=$1 version=$2 output=$3
here=$(dirname "$0")
architecture=$(dpkg --print-architecture)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/debian/miftah
umask 022

"$here/install.sh" "$binary" "$root" /usr >/dev/null
strip "$root/usr/bin/miftah"
gzip -9n "$root"/usr/share/man/man1/*

mkdir "$root/DEBIAN"
install -m 755 "$here"/debian/* "$root/DEBIAN"
echo /etc/default/miftah >"$root/DEBIAN/conffiles"

# dpkg-shlibdeps wants to stand in a source package, though an empty one will do.
touch "$scratch/debian/control"
libraries=$(cd "$scratch" && dpkg-shlibdeps -O "$root/usr/bin/miftah")

cat >"$root/DEBIAN/control" <<CONTROL
Package: miftah
Version: $version
Architecture: $architecture
Maintainer: The miftah authors <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root" | cut -f1)
Depends: ${libraries#shlibs:Depends=}
Section: database
Priority: optional
Description: single-threaded key/value server
 Keeps strings in memory, within a fixed limit, and journals every write.
 It speaks a line protocol for nc and the Redis protocol on the same port.
CONTROL

dpkg-deb --root-owner-group --build "$root" "$output/miftah_${version}_$architecture.deb"
