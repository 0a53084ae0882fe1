#!/usr/bin/env bash
# Installs the server, its tools, manuals, systemd unit and settings.
# Usage: install.sh BINARY DESTDIR PREFIX
set -euo pipefail

(($# == 3)) || { echo "usage: install.sh BINARY DESTDIR PREFIX" >&2; exit 2; }
binary=$1 destdir=$2 prefix=${3%/}
here=$(dirname "$0")
if [[ $prefix == /usr ]]; then settings=/etc/default/miftah; else settings=$prefix/etc/default/miftah; fi

# put MODE SOURCE TARGET
put() {
  install -D -m "$1" "$2" "$destdir$3"
  echo "installed $destdir$3"
}

# put_template SOURCE TARGET
put_template() {
  local text
  text=$(<"$1")
  text=${text//@BINDIR@/"$prefix/bin"}
  text=${text//@DOCDIR@/"$prefix/share/doc/miftah"}
  text=${text//@DATADIR@/"$prefix/share/miftah"}
  put 644 <(echo "${text//@SETTINGS@/"$settings"}") "$2"
}

put 755 "$binary" "$prefix/bin/miftah"
put 755 "$here/../backup.sh" "$prefix/bin/miftah-backup"
put 755 "$here/../import_from_redis.py" "$prefix/bin/miftah-import"
put 755 "$here/../remap.sh" "$prefix/bin/miftah-remap"
put 755 "$here/../shards.sh" "$prefix/bin/miftah-shards"
put 644 "$here/../nutcracker.yml" "$prefix/share/miftah/nutcracker.yml"
for manual in "$here"/*.1.in; do put_template "$manual" "$prefix/share/man/man1/$(basename "$manual" .in)"; done
put 644 <(echo '.so man1/miftah.1') "$prefix/share/man/man1/miftah-backup.1"
put_template "$here/miftah.service.in" "$prefix/lib/systemd/system/miftah.service"
put 644 <(cat "$here/../../LICENSE" "$here/notices") "$prefix/share/doc/miftah/copyright"
for page in "$here"/../../docs/*; do put 644 "$page" "$prefix/share/doc/miftah/${page##*/}"; done

# The settings may hold a password, and once installed they are the operator's.
[[ -e $destdir$settings ]] || put 600 "$here/miftah.env" "$settings"
