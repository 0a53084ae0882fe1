# shellcheck shell=bash
# Sourced by each numbered session. Starts a server of its own, and offers nc clients that go by name.
# Expected replies are shell patterns. A wrong reply or an unclean stop of the server fails the session.
set -euo pipefail

SERVER=${SERVER:-$(dirname "${BASH_SOURCE[0]}")/../build/miftah}
readonly patience=20 # seconds
declare -A nc_pid nc_input nc_output
scratch=$(mktemp -d)

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

note() { printf '\n# %s\n' "$*"; }

# connect CLIENT: starts an nc that stays connected.
connect() {
  local input output
  mkfifo "$scratch/$1.in" "$scratch/$1.out"
  (
    # A copy of another client's input would keep that client from ever seeing its end.
    for input in "${nc_input[@]}"; do exec {input}>&-; done
    exec nc -N 127.0.0.1 "$port" <"$scratch/$1.in" >"$scratch/$1.out"
  ) &
  nc_pid[$1]=$!
  exec {input}>"$scratch/$1.in" {output}<"$scratch/$1.out"
  nc_input[$1]=$input
  nc_output[$1]=$output
}

# send CLIENT TEXT: types TEXT, with its backslash escapes, and adds no newline.
send() {
  if [[ $2 == *'\n' ]]; then echo "$1 > ${2%'\n'}"; else echo "$1 > $2   (no newline yet)"; fi
  printf '%b' "$2" >&"${nc_input[$1]}"
}

# expect CLIENT PATTERN: reads one reply.
expect() {
  local reply
  IFS= read -r -t "$patience" -u "${nc_output[$1]}" reply || fail "$1 expected '$2' and got no reply"
  echo "$1 < $reply"
  # shellcheck disable=SC2053 # it is meant as a pattern
  [[ $reply == $2 ]] || fail "$1 expected '$2'"
}

# ask CLIENT REQUEST PATTERN: sends one line and checks its reply.
ask() {
  send "$1" "$2\n"
  expect "$1" "$3"
}

# hang_up CLIENT: ends the client's input, like Ctrl-D. Replies can still be read.
hang_up() {
  local input=${nc_input[$1]}
  echo "$1 ends its input"
  exec {input}>&-
  unset "nc_input[$1]"
}

# expect_end CLIENT: after hang_up, the server closes the connection with nothing more to say.
expect_end() {
  local rest
  rest=$(timeout "$patience" cat <&"${nc_output[$1]}") || fail "$1 is still connected"
  [[ -z $rest ]] || fail "$1 expected the end and got '$rest'"
  echo "$1 is disconnected"
}

kill_client() {
  echo "$1 is killed with SIGKILL"
  { kill -KILL "${nc_pid[$1]}" && wait "${nc_pid[$1]}"; } 2>/dev/null || true
  unset "nc_pid[$1]"
}

finish() {
  local status=$?
  kill "${nc_pid[@]}" "$server_pid" 2>/dev/null || true
  wait "$server_pid" || { echo "FAILED: the server exited with status $?" >&2; status=1; }
  ((status == 0)) || cat "$scratch/log" >&2
  rm -rf "$scratch"
  exit "$status"
}

start_server() {
  : >"$scratch/log"
  "$SERVER" --no-journal --port 0 2>>"$scratch/log" &
  server_pid=$!
  trap finish EXIT
  until [[ $(<"$scratch/log") =~ listening\ on\ 127\.0\.0\.1:([0-9]+) ]]; do
    { kill -0 "$server_pid" 2>/dev/null && ((SECONDS < patience)); } || fail "$SERVER did not start"
    sleep 0.02
  done
  port=${BASH_REMATCH[1]}
}

start_server
