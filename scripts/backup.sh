#!/usr/bin/env bash
# Copies a journal, even while its server writes and compacts. The copy holds every write acknowledged
# before the backup began. To restore it, start a server with --dir NEW_DIR.
# Usage: backup.sh DATA_DIR NEW_DIR
set -euo pipefail
shopt -s nullglob
umask 077

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Some file systems have no sync for directories.
sync_directory() {
  sync -- "$1" 2>/dev/null || sync --file-system -- "$1"
}

usage="usage: ${0##*/} DATA_DIR NEW_DIR"
if [[ ${1-} == --help || ${1-} == -h ]]; then
  printf '%s\n\n%s\n' "$usage" "Copies a server's journal, even while it runs. To restore it, start a server with --dir NEW_DIR."
  exit 0
fi
(($# == 2)) || fail "$usage"
[[ -d $1 ]] || fail "$1 is not a directory"
data=$(realpath -e -- "$1")
target=$(realpath -m -- "$2")
[[ ! -e $target ]] || fail "$target exists already"
[[ -d $(dirname "$target") ]] || fail "$(dirname "$target") is not a directory"

links='' partial=''
trap 'rm -rf -- "$links" "$partial"' EXIT
links=$(mktemp -d "$data/backup-XXXXXX")

# Hard links keep the files from compaction for as long as the copy takes. A listing is not atomic, so the
# oldest file comes from one listing and the newest from a later one. Compaction unlinks oldest first, and
# only once a newer start is complete, so if every file between can be linked, they make a whole log.
link_journal() {
  local earlier=("$data"/*.journal)
  local later=("$data"/*.journal)
  ((${#earlier[@]} && ${#later[@]})) || fail "$data holds no journal"
  rm -f -- "$links"/*
  problem=$(cd "$data" &&
    seq -f '%010.0f.journal' "$(basename "${earlier[0]}" .journal)" "$(basename "${later[-1]}" .journal)" |
    xargs ln -t "$links" 2>&1)
}

attempts=0
until link_journal; do
  ((++attempts < 20)) || fail "$problem"
  sleep 0.02
done

# The copy takes its name only when it is whole and synced. Its last file may end in the middle of a write,
# which a server trims as it would after a crash.
partial=$(mktemp -d "$target.partial-XXXXXX")
# By this note a server knows a copy of the backup that was cut short. It is first by name and by age, so that
# such a copy is likely to have it.
note=$partial/0-backup-bytes
touch -- "$note"
cp -r -- "$links/." "$partial"
find "$partial" -name '*.journal' -printf '%s\n' | awk '{ sum += $1 } END { printf "%.0f\n", sum }' >"$note"
[[ ! -e $data/0-backup-bytes ]] || cp -- "$data/0-backup-bytes" "$note" # a copy of a backup is no more whole
find "$partial" -type f -exec sync -- {} +
sync_directory "$partial"
mv -T -- "$partial" "$target"
sync_directory "$(dirname "$target")"
