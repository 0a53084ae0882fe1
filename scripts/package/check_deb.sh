#!/usr/bin/env bash
# Takes a package's scripts through installation, upgrade, removal and purge in a scratch root.
# Debian's own helpers run for real, but the systemctl they call is a mock. Needs no root.
# Usage: check_deb.sh PACKAGE
set -euo pipefail

package=${1:?usage: check_deb.sh PACKAGE}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export DPKG_ROOT=$scratch/root DPKG_MAINTSCRIPT_PACKAGE=miftah
export ENABLED=$DPKG_ROOT/etc/systemd/system/multi-user.target.wants/miftah.service RUNNING=$scratch/running

fail() {
  echo "check_deb.sh: $*" >&2
  exit 1
}

unpack() { dpkg-deb --extract "$package" "$DPKG_ROOT"; }

# The scripts manage a running service only on the real root of a booted systemd. These copies lose that
# guard, and find the mock first.
dpkg-deb --control "$package" "$scratch/control"
# shellcheck disable=SC2016 # the dollar sign is part of the pattern
sed -i -E 's#\[ (-z "\$\{DPKG_ROOT:-\}"|-z "\$DPKG_ROOT"|-d /run/systemd/system) \]#true#g' \
  "$scratch"/control/{postinst,prerm,postrm}
mkdir "$scratch/mocks"
cat >"$scratch/mocks/systemctl" <<'MOCK'
#!/bin/sh
case " $* " in
  *" is-enabled "*) if [ -L "$ENABLED" ]; then echo enabled; else echo disabled; exit 1; fi ;;
  *" is-active "*) [ -e "$RUNNING" ] ;;
  *" start "* | *" restart "*) touch "$RUNNING" ;;
  *" stop "*) rm -f "$RUNNING" ;;
  *" daemon-reload "*) ;;
  *) echo "unexpected: systemctl $*" >&2; exit 1 ;;
esac
MOCK
chmod +x "$scratch/mocks/systemctl"
PATH=$scratch/mocks:$PATH

# expect STATE OCCASION
expect() {
  local state
  state=$(systemctl is-enabled miftah || true),$(systemctl is-active miftah && echo running || echo stopped)
  [[ $state == "$1" ]] || fail "after $2 the service is $state, not $1"
}

upgrade() {
  "$scratch/control/prerm" upgrade 1
  "$scratch/control/postrm" upgrade 1
  "$scratch/control/postinst" configure 1
}

remove() {
  "$scratch/control/prerm" remove
  rm "$unit"
  "$scratch/control/postrm" remove
}

reinstall() {
  unpack
  "$scratch/control/postinst" configure 1
}

unpack
(cd "$DPKG_ROOT" && md5sum --check --quiet "$scratch/control/md5sums")
grep -qx /etc/default/miftah "$scratch/control/conffiles" || fail "an upgrade would overwrite the settings"
[[ $(stat -c %a "$DPKG_ROOT/etc/default/miftah") == 600 ]] || fail "the settings are not private"
unit=$(find "$DPKG_ROOT" -name miftah.service)

"$scratch/control/postinst" configure ''
expect disabled,stopped "a first installation"
upgrade
expect disabled,stopped "an upgrade"
remove
reinstall
expect disabled,stopped "installing again"

# What `systemctl enable --now miftah` does, and a journal.
mkdir -p "${ENABLED%/*}" "$DPKG_ROOT/var/lib/miftah"
ln -s "${unit#"$DPKG_ROOT"}" "$ENABLED"
touch "$RUNNING" "$DPKG_ROOT/var/lib/miftah/journal"

upgrade
expect enabled,running "an upgrade"
remove
expect enabled,stopped "a removal"
reinstall
expect enabled,running "installing again"
remove
"$scratch/control/postrm" purge
expect disabled,stopped "a purge"
[[ -e $DPKG_ROOT/var/lib/miftah/journal ]] || fail "a purge deleted the data"
