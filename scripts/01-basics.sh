#!/usr/bin/env bash
# One client stores, reads and deletes. Each request is a line, and so is each reply.
# shellcheck source=scripts/session.sh
source "$(dirname "$0")/session.sh"

connect A

note 'Store a value, read it, replace it and delete it'
ask A 'PING' 'VALUE PONG'
ask A 'GET greeting' 'NOT_FOUND'
ask A 'SET greeting hello' 'OK'
ask A 'GET greeting' 'VALUE hello'
ask A 'SET greeting good morning' 'OK'
ask A 'GET greeting' 'VALUE good morning'
ask A 'EXISTS greeting' 'OK'
ask A 'DBSIZE' 'VALUE 1'
ask A 'DEL greeting' 'OK'
ask A 'DEL greeting' 'NOT_FOUND'
ask A 'EXISTS greeting' 'NOT_FOUND'

note 'A value is the rest of its line; nothing inside it is special'
ask A 'SET motto   "less  is more" EX 10  ' 'OK'
ask A 'GET motto' 'VALUE "less  is more" EX 10'

note 'Letter case matters in keys and values, but not in commands'
ask A 'set Name مفتاح' 'OK'
ask A 'get Name' 'VALUE مفتاح'
ask A 'get name' 'NOT_FOUND'

note 'Several requests can go at once, with CRLF or LF; blank lines get no reply'
send A 'SET a 1\r\n\nGET a\n'
expect A 'OK'
expect A 'VALUE 1'

note 'HELP lists the commands, and nothing is run after QUIT'
ask A 'HELP' 'VALUE *SET <key> <value>*'
ask A 'QUIT\nPING' 'OK'
hang_up A
expect_end A
