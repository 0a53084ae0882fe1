#!/usr/bin/env bash
# A bad request gets an ERROR that names its cause, changes nothing, and keeps the connection.
# shellcheck source=scripts/session.sh
source "$(dirname "$0")/session.sh"

connect A
ask A 'SET colour blue' 'OK'

note 'An unknown command, a missing word, an extra word and a bad number'
ask A 'FETCH colour' 'ERROR *unknown command*FETCH*'
ask A 'SET colour' 'ERROR *SET <key> <value>*'
ask A 'DEL colour now' 'ERROR *DEL <key>*'
ask A 'EXPIRE colour soon' 'ERROR *not an integer*EXPIRE <key> <seconds>*'

note 'A command that only the Redis protocol offers'
ask A 'MGET colour shape' 'ERROR *Redis client*'

note 'The connection and the value are as they were'
ask A 'GET colour' 'VALUE blue'

note 'A last line without its newline may have been cut off, so it is not run'
send A 'SET colour gre'
hang_up A
expect A 'ERROR *newline*'
expect_end A
connect B
ask B 'GET colour' 'VALUE blue'
