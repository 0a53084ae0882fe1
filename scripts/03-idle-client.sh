#!/usr/bin/env bash
# A client that stops in the middle of a line holds up nobody, though the server has one thread.
# shellcheck source=scripts/session.sh
source "$(dirname "$0")/session.sh"

connect A
connect B

note 'A stops typing half way through a request'
ask A 'PING' 'VALUE PONG'
send A 'SET story once upon'

note 'B carries on, and sees nothing of the unfinished request'
ask B 'SET errand done' 'OK'
ask B 'GET errand' 'VALUE done'
ask B 'GET story' 'NOT_FOUND'

note 'A finishes its line'
ask A ' a time' 'OK'
ask B 'GET story' 'VALUE once upon a time'
