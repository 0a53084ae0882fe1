#!/usr/bin/env bash
# Sentinel's client-reconfig-script: names a shard's new primary in the cluster's map, and has it reread.
set -euo pipefail

name=${0##*/}
usage="usage: $name SHARD ROLE STATE OLD_HOST OLD_PORT NEW_HOST NEW_PORT"
map=${MIFTAH_CLUSTER_MAP:-/etc/miftah/cluster.map}

# Sentinel runs a script again if it ends with 1, and not if with 2.
fail() {
  echo "$name: $*" >&2
  exit 2
}

if [[ ${1:-} == -h || ${1:-} == --help ]]; then
  cat <<HELP
$usage

Names a shard's new primary in the cluster's map, and sends SIGHUP to each server whose
process id is in a .pid file beside the map. Sentinel runs it as its client-reconfig-script.

Environment:
  MIFTAH_CLUSTER_MAP  The map ($map)
  MIFTAH_RELOAD       A shell command that signals the servers, in place of the .pid files
HELP
  exit 0
fi
(($# == 7)) || fail "$usage"
[[ -f $map ]] || fail "no map at $map: set MIFTAH_CLUSTER_MAP"

address() { if [[ $1 == *:* ]]; then echo "[$1]:$2"; else echo "$1:$2"; fi; }
old=$(address "$4" "$5") new=$(address "$6" "$7")

# Prints the map with the new primary first in its shard. Fails unless the two lie in one shard.
promoted() {
  awk -v old="$old" -v new="$new" '
    {
      line = $0
      comment = match($0, /#/) ? " " substr($0, RSTART) : ""
      sub(/#.*/, "")
      named = 0
      others = ""
      for (i = 2; i <= NF; ++i) {
        if ($i == old || $i == new) named = 1
        if ($i != new) others = others " " $i
      }
      shards += named
      print named ? $1 " " new others comment : line
    }
    END { exit shards != 1 }' "$map"
}

signal_servers() {
  local file pid signalled=0
  for file in "$(dirname "$map")"/*.pid; do
    [[ -f $file ]] || continue
    pid=$(<"$file")
    # The id of a server that has ended may be another program's by now.
    if grep -qs '^miftah' "/proc/$pid/comm" && kill -HUP "$pid"; then signalled=1; fi
  done
  ((signalled)) || fail "no .pid file beside $map names a running server: set MIFTAH_RELOAD"
}

# Sentinels may share a map, and shards may fail over together.
exec 9>>"$map.lock"
flock 9
cp --preserve=mode "$map" "$map.partial"
if ! promoted >"$map.partial"; then
  rm "$map.partial"
  fail "$map has no one shard for $old and $new"
fi
sync "$map.partial"
mv "$map.partial" "$map"
sync "$(dirname "$map")"
exec 9>&-

if [[ -n ${MIFTAH_RELOAD:-} ]]; then sh -c "$MIFTAH_RELOAD" || exit 1; else signal_servers; fi
