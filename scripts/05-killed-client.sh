#!/usr/bin/env bash
# A client that dies in the middle of a request disturbs nobody else.
# shellcheck source=scripts/session.sh
source "$(dirname "$0")/session.sh"

connect A
connect B

note 'A dies with one request answered and another half sent'
ask B 'PING' 'VALUE PONG'
send A 'SET balance 100\nSET balance 2'
expect A 'OK'
kill_client A

note 'The whole request counts and the half does not'
ask B 'GET balance' 'VALUE 100'

note 'New clients are served too'
connect C
ask C 'GET balance' 'VALUE 100'
