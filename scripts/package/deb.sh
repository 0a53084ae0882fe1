#!/usr/bin/env bash
# Builds a Debian package and checks it. Needs no root.
# Usage: deb.sh BINARY VERSION OUTPUT_DIR
set -euo pipefail

(($# == 3)) || { echo "usage: deb.sh BINARY VERSION OUTPUT_DIR" >&2; exit 2; }
binary=$1 version=$2 output=$3
here=$(dirname "$0")
package=miftah_${version}_$(dpkg --print-architecture).deb
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
source=$scratch/source
umask 022

"$here/install.sh" "$binary" "$source/staged" /usr >/dev/null
cp -r "$here/debian" "$source"
cat >"$source/debian/changelog" <<CHANGELOG
miftah ($version) unstable; urgency=medium

  * Version $version. Before upgrading, read /usr/share/doc/miftah/changelog.md.

 -- $(sed -n 's/^Maintainer: //p' "$here/debian/control")  $(date -R -d "@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")
CHANGELOG

(cd "$source" && MAKEFLAGS='' dpkg-buildpackage --build=binary --no-sign --no-pre-clean >/dev/null)
cp "$scratch/$package" "$output"

"$here/check_deb.sh" "$output/$package"
echo "built $output/$package"
lintian --fail-on error,warning "$output/$package"
