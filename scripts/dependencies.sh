#!/usr/bin/env bash
# Installs the Debian packages that one make target needs. Elsewhere it prints the list.
set -euo pipefail

case "${1:?usage: dependencies.sh build|test|lint|compat|fuzz|bench|soak|deb|cross}" in
  build) wanted=(g++ pkg-config libspdlog-dev libcli11-dev libxxhash-dev libaio-dev libluajit-5.1-dev
                 libmd-dev libssl-dev lua-cjson-dev libmsgpack-dev doctest-dev) ;;
  test) wanted=(netcat-openbsd) ;;
  lint) "$0" build; wanted=(clang-22 libclang-rt-22-dev clang-tidy-22 clang-format-22 shellcheck flake8 mypy) ;;
  compat) wanted=(openssl haproxy libfaketime python3 nutcracker prometheus-redis-exporter redis-tools ruby-sidekiq ruby-activesupport
                  redis-sentinel iproute2 nftables
                  php-cli php-redis php-symfony-{cache,lock} php-illuminate-{cache,events,queue,redis}) ;;
  fuzz) wanted=(clang-22 libclang-rt-22-dev) ;;
  bench) wanted=(openssl python3 memcached) ;;
  soak) wanted=(python3) ;;
  deb) wanted=(dpkg-dev debhelper lintian) ;;
  cross) "$0" build; wanted=(qemu-system-arm cpio) ;;
  *) echo "dependencies.sh: no such group: $1" >&2; exit 2 ;;
esac

if ! command -v apt-get >/dev/null; then
  echo "This needs your system's equivalents of these Debian packages: ${wanted[*]}"
  exit 0
fi

# A parallel make asks for several groups at once, and apt takes one caller at a time.
exec 9<"$0"
flock 9

missing=()
for package in "${wanted[@]}"; do
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing missing packages: ${missing[*]}"
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update -qq 9<&-
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" 9<&-

# Debian starts a package's service on installing it, but the tests start their own copies.
for package in "${missing[@]}"; do
  if [[ -d /run/systemd/system && $package =~ ^(haproxy|nutcracker|prometheus-redis-exporter|redis-sentinel|memcached)$ ]]; then
    "${as_root[@]}" systemctl disable --now "$package"
  fi
done
