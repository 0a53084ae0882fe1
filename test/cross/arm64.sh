#!/usr/bin/env bash
# Runs a command with CXX and pkg-config set to build against the arm64 sysroot in DIRECTORY.
# The compiler is conda-forge's, because Debian's is too old.
set -euo pipefail

sysroot=$(realpath "${1:?usage: arm64.sh DIRECTORY COMMAND...}")/sysroot
shift
bin=$("$(dirname "$0")/../../scripts/conda-env.sh" cross 'gxx_impl_linux-aarch64>=15')
libraries=$sysroot/usr/lib/aarch64-linux-gnu

# That compiler does not know Debian's directories for each architecture.
export CXX="$bin/aarch64-conda-linux-gnu-g++ --sysroot=$sysroot -B$libraries"
export CPPFLAGS="-idirafter $sysroot/usr/include/aarch64-linux-gnu ${CPPFLAGS:-}"
export LDFLAGS="-s -static-libstdc++ -static-libgcc -Wl,-rpath-link,$libraries:$sysroot/lib/aarch64-linux-gnu ${LDFLAGS:-}"
export PKG_CONFIG_SYSROOT_DIR=$sysroot PKG_CONFIG_SYSTEM_INCLUDE_PATH=$sysroot/usr/include
export PKG_CONFIG_LIBDIR=$libraries/pkgconfig:$sysroot/usr/share/pkgconfig
exec "$@"
