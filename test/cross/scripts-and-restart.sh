#!/usr/bin/env bash
# What leans hardest on the processor and the kernel: Lua's addresses, the jump out of a script, and the journal.
set -euo pipefail

binary=${SERVER:-$(dirname "$0")/../../build/miftah}

# Takes the server's place, since a session would start it without a journal.
# shellcheck disable=SC2317 # called through SERVER
journaled_server() { exec "$binary" --port 0 --dir "$scratch/data" --fsync always --script-timeout 1; }
SERVER=journaled_server
# shellcheck source=scripts/session.sh
source "$(dirname "$0")/../../scripts/session.sh"

# evaluate CLIENT SCRIPT PATTERN: runs a script whose reply is one line of RESP.
evaluate() {
  send "$1" "*3\r\n\$4\r\nEVAL\r\n\$${#2}\r\n$2\r\n\$1\r\n0\r\n"
  expect "$1" "$3"$'\r'
}

connect A
connect Lua

note 'Scripts run, also when their memory has to grow and move'
ask A 'SET count 40' 'OK'
evaluate Lua "return redis.call('INCRBY', 'count', 2)" ':42'
evaluate Lua "local t = {} for i = 1, 2^18 do t[i] = i end return #t + #string.rep('x', 2^20)" ':1310720'
evaluate Lua "return select(2, pcall(error, 7, 0)) + 1" ':8'
evaluate Lua "return cmsgpack.unpack(cmsgpack.pack(cjson.decode('[-3]')))[1] + struct.unpack('b', string.char(255))" ':-4'
evaluate Lua "return #select(2, pcall(cjson.decode, '[')) > 0" ':1'

note 'A script that never ends is stopped and undone, and the next one runs'
for loop in '' "pcall(redis.call, 'INCR', 'count')"; do
  evaluate Lua "redis.call('SET', 'count', 0) while true do $loop end" '-ERR the script was stopped *1 s of CPU time (--script-timeout)'
  ask A 'GET count' 'VALUE 42'
done
evaluate Lua "return redis.call('INCR', 'count')" ':43'

note 'What was acknowledged outlasts a kill'
ask A 'SET greeting hello' 'OK'
kill -KILL "$server_pid"
wait "$server_pid" 2>/dev/null || true
SECONDS=0
start_server
connect B
ask B 'GET count' 'VALUE 43'
ask B 'GET greeting' 'VALUE hello'
ask B 'DBSIZE' 'VALUE 2'
