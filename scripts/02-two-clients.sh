#!/usr/bin/env bash
# Two clients, connected at the same time, see each other's writes.
# shellcheck source=scripts/session.sh
source "$(dirname "$0")/session.sh"

connect A
connect B

note 'They take turns'
for round in 1 2 3; do
  ask A "SET ball from A, round $round" 'OK'
  ask B 'GET ball' "VALUE from A, round $round"
  ask B "SET ball from B, round $round" 'OK'
  ask A 'GET ball' "VALUE from B, round $round"
done

note 'What one deletes is gone for the other'
ask A 'DEL ball' 'OK'
ask B 'GET ball' 'NOT_FOUND'

note 'A value outlives the connection that stored it'
ask A 'SET farewell see you' 'OK'
hang_up A
expect_end A
ask B 'GET farewell' 'VALUE see you'
