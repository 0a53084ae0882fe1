#!/usr/bin/env bash
# Counters that clients share, and keys that remove themselves.
# shellcheck source=scripts/session.sh
source "$(dirname "$0")/session.sh"

connect A
connect B

note 'A counter starts from zero'
ask A 'INCR visits' 'VALUE 1'
ask B 'INCRBY visits 10' 'VALUE 11'
ask A 'DECR visits' 'VALUE 10'
ask B 'GET visits' 'VALUE 10'

note 'Text does not count, and a counter does not wrap around'
ask A 'SET word ten' 'OK'
ask A 'INCR word' 'ERROR *not an integer*'
ask A 'INCRBY visits 9223372036854775807' 'ERROR *overflow*'
ask A 'GET visits' 'VALUE 10'

note 'A deadline can be added, read and taken away; -1 means that there is none'
ask A 'TTL visits' 'VALUE -1'
ask A 'EXPIRE visits 90' 'OK'
ask A 'TTL visits' 'VALUE [6-9][0-9]'
ask A 'PERSIST visits' 'OK'
ask A 'TTL visits' 'VALUE -1'

note 'A key is gone once its deadline has passed'
ask A 'SETEX ticket 90 valid for a while' 'OK'
ask B 'GET ticket' 'VALUE valid for a while'
ask A 'EXPIRE ticket 1' 'OK'
note 'A second later'
sleep 1.1
ask B 'GET ticket' 'NOT_FOUND'
ask B 'TTL ticket' 'NOT_FOUND'
