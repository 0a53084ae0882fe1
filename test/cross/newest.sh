#!/usr/bin/env bash
# Runs a command with CXX and pkg-config set to conda-forge's compiler and libraries.
# Remove build/conda/newest to pick up later releases.
set -euo pipefail

# Without a floor, the solver may pair the newest fmt with an old spdlog that carries its own copy.
bin=$("$(dirname "$0")/../../scripts/conda-env.sh" newest gxx 'fmt>=12' 'spdlog>=1.16' cli11 \
  xxhash libaio luajit libmd openssl msgpack-c doctest)
prefix=${bin%/bin}

# conda-forge has no lua-cjson, so this stays the system's.
CJSON_ARCHIVE=$(g++ -print-file-name=liblua5.1-cjson.a)
export CJSON_ARCHIVE
export CXX=$bin/g++ PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig:$prefix/share/pkgconfig
export LDFLAGS="-Wl,-rpath,$prefix/lib ${LDFLAGS:-}"
echo "g++ $("$CXX" -dumpfullversion)"
for library in fmt spdlog CLI11; do echo "$library $(pkg-config --modversion "$library")"; done
exec "$@"
