#!/usr/bin/env bash
# Runs COUNT servers as a cluster, or else behind twemproxy, and restarts a server that dies.
set -euo pipefail
umask 077

name=${0##*/}
usage="usage: $name [--cluster] COUNT [SERVER_FLAG...]"

fail() {
  echo "$name: $*" >&2
  exit 1
}

here=$(dirname "$(realpath "$0")")
if [[ -f $here/nutcracker.yml ]]; then # a checkout
  template=$here/nutcracker.yml server=${SERVER:-${here%/*}/build/miftah}
else
  template=${here%/*}/share/miftah/nutcracker.yml server=${SERVER:-$here/miftah}
fi
port=${PORT:-7878}
dir=${DIR:-miftah-data/shards}
is_cluster=false
if [[ ${1:-} == --cluster ]]; then
  is_cluster=true
  shift
fi
count=${1:-}
if [[ $count == -h || $count == --help ]]; then
  cat <<HELP
$usage

Runs COUNT servers as a cluster, or else behind twemproxy, and restarts a server that dies.
It stays in the foreground. The flags go to every server. Give --maxmemory, which is per server.

Environment:
  PORT             The first port ($port). A cluster's shards take it and those after it.
                   Otherwise it is the proxy's, the servers take the next COUNT ports,
                   and the proxy's statistics the one after.
  DIR              Where journals and logs go ($dir)
  SERVER           The server to run ($server)
  MIFTAH_PASSWORD  If set, every server and the proxy require it
HELP
  exit 0
fi
[[ $count =~ ^[1-9][0-9]{0,2}$ ]] || fail "$usage"
[[ $port =~ ^[1-9][0-9]{0,4}$ ]] || fail "PORT is not a port: $port"
flags=("${@:2}")
command -v "$server" >/dev/null || fail "no server at $server: run make, or set SERVER"
if $is_cluster; then
  layout="$count cluster" first_port=$port
  flags+=(--cluster-map "$dir/cluster.map")
else
  layout=$count first_port=$((port + 1))
  nutcracker=$(PATH=$PATH:/usr/sbin command -v nutcracker) || fail "install twemproxy (Debian: nutcracker)"
fi

claim_directory() {
  mkdir -p "$dir"
  exec 9<"$dir"
  flock -n 9 || fail "$dir is in use"
  [[ -f $dir/count ]] || return 0
  [[ $(<"$dir/count") == "$layout" ]] ||
    fail "$dir holds $(<"$dir/count") shards; with $layout, keys would be looked for in the wrong ones"
}

# A map that was made for these ports is kept, since it may name replicas by now.
write_map() {
  local heading="# $count shards from port $port"
  grep -qsxF "$heading" "$dir/cluster.map" && return
  {
    echo "$heading"
    for ((shard = 0; shard < count; ++shard)); do
      echo "$((16384 * shard / count))-$((16384 * (shard + 1) / count - 1)) 127.0.0.1:$((port + shard))"
    done
  } >"$dir/cluster.map"
}

proxy_configuration() {
  sed -e "s/^  listen: .*/  listen: 127.0.0.1:$port/" -e '/^    - /d' "$template"
  for ((shard = 1; shard <= count; ++shard)); do
    echo "    - 127.0.0.1:$((port + shard)):1 shard-$shard"
  done
  [[ -z ${MIFTAH_PASSWORD:-} ]] || echo "  redis_auth: '${MIFTAH_PASSWORD//\'/\'\'}'"
}

start_proxy() {
  proxy_configuration >"$dir/nutcracker.yml"
  "$nutcracker" --conf-file "$dir/nutcracker.yml" --output "$dir/proxy.log" --pid-file "$dir/proxy.pid" \
    --stats-addr 127.0.0.1 --stats-port $((port + count + 1)) 9<&- &
  proxy=$!
}

start_shard() {
  "$server" --port $((first_port + $1 - 1)) --dir "$dir/shard-$1" "${flags[@]}" 2>>"$dir/shard-$1.log" 9<&- &
  pids[$1]=$!
  echo $! >"$dir/shard-$1.pid"
}

is_alive() { kill -0 "$1" 2>/dev/null; }

await_shard() {
  until grep -q 'listening on' "$dir/shard-$1.log"; do
    is_alive "${pids[$1]}" || fail "shard-$1 did not start: $(tail -n 1 "$dir/shard-$1.log")"
    sleep 0.05
  done
}

# shellcheck disable=SC2317 # the EXIT trap calls it
stop_all() {
  # shellcheck disable=SC2046 # one word per job
  kill $(jobs -p) 2>/dev/null || true
  wait
  rm -f "$dir"/shard-*.pid
}

claim_directory
if $is_cluster; then write_map; fi
pids=()
trap stop_all EXIT
trap 'exit 0' INT TERM

for ((shard = 1; shard <= count; ++shard)); do
  : >"$dir/shard-$shard.log"
  start_shard "$shard"
done
for shard in "${!pids[@]}"; do await_shard "$shard"; done
echo "$layout" >"$dir/count"

if $is_cluster; then
  echo "a cluster of $count shards from 127.0.0.1:$port; its map, data and logs are in $dir"
else
  start_proxy
  echo "$count shards behind 127.0.0.1:$port; data and logs are in $dir"
fi

while $is_cluster || is_alive "$proxy"; do
  for shard in "${!pids[@]}"; do
    is_alive "${pids[shard]}" && continue
    echo "shard-$shard ended; starting it again"
    start_shard "$shard"
  done
  sleep 1 9<&- &
  wait $! # unlike a foreground sleep, this lets a signal in at once
done
fail "the proxy ended; see $dir/proxy.log"
