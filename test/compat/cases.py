"""Episodes written out in full, for what random commands would seldom or never reach."""

import hashlib
import shlex


def episodes(text):
    """One episode a line, its steps separated by ` ; `. A step after `@` uses a second connection."""
    return [[(int(step.startswith("@")), [word.encode() for word in shlex.split(step.lstrip("@"))])
             for step in line.split(" ; ")] for line in text.strip().splitlines()]


def sha(script):
    return hashlib.sha1(script.encode()).hexdigest()


COMMANDS = episodes(f"""
SET a 1 ; QUIT ; PING
MULTI ; SET a 1 ; QUIT ; @GET a
QUIT now
COMMAND
SET a 1 EX 9000000000000000 ; PERSIST a ; PEXPIRE a 9000000000000000000 ; PERSIST a
SET a 9223372036854775806 ; INCR a ; INCR a ; DECRBY a -9223372036854775808 ; GET a
SET a 10.5 ; INCRBYFLOAT a 0.1 ; INCRBYFLOAT a -5 ; INCRBYFLOAT a 5.0e3 ; INCRBYFLOAT a -5005.6
SETRANGE a 67108863 x ; APPEND a y ; SETRANGE a 67108863 xy ; STRLEN a ; GETRANGE a -2 -1
SET {"k" * 65535} v ; RENAME {"k" * 65535} a ; GET a
NOPE {"x" * 100} {"y" * 100} z
{"N" * 200} a
"" a
CLIENT SETNAME app ; CLIENT GETNAME ; @CLIENT GETNAME ; CLIENT SETNAME "" ; CLIENT GETNAME
CLIENT KILL ID x
CLIENT KILL ID 0
CLIENT KILL ID 4000000000 SKIPME maybe ; CLIENT KILL NOPE x ; CLIENT KILL ADDR 127.0.0.1:1 SKIPME no
CLIENT LIST NOPE ; CLIENT LIST TYPE normal ; CLIENT LIST TYPE nope ; CLIENT LIST ID x
INFO nope
MULTI ; PING a b ; EXEC
MULTI ; CONFIG GET ; EXEC
INCRBYFLOAT a 1e308 ; INCRBYFLOAT b 1e-30 ; INCRBYFLOAT c -1e-30
WATCH a ; @SET a 1 ; MULTI ; SET a 2 ; EXEC ; GET a
WATCH a ; @SET a 1 ; @DEL a ; MULTI ; EXEC
WATCH a ; @DEL a ; @FLUSHALL ; MULTI ; EXEC
WATCH a ; @SELECT 1 ; @SET a 1 ; MULTI ; EXEC
WATCH a ; SELECT 1 ; @SET a 1 ; MULTI ; EXEC
WATCH a ; @SET a 1 ; UNWATCH ; MULTI ; EXEC
WATCH a ; @SET a 1 ; MULTI ; DISCARD ; MULTI ; EXEC
WATCH a ; @SET a 1 ; MULTI ; NOPE ; EXEC
SET a 1 ; WATCH a ; @FLUSHDB ; MULTI ; EXEC
SET a 1 ; WATCH a ; @SET a 1 ; MULTI ; EXEC
SET a 1 ; WATCH a ; @SETNX a 2 ; @PERSIST a ; @RENAME a a ; @SETRANGE a 0 "" ; MULTI ; EXEC
MULTI ; SELECT 1 ; SET a 1 ; EXEC ; GET a ; @GET a
MULTI ; SET a x ; INCR a ; SET b 1 ; EXEC ; MGET a b
""")

AUTHENTICATION = episodes("""
GET a ; PING ; MULTI ; EXEC ; EVAL "return 1" 0 ; CLIENT ID ; AUTH secret ; GET a
NOPE
GET
AUTH ; AUTH wrong ; AUTH "" ; AUTH secre ; AUTH secrets ; AUTH a b c ; GET a
AUTH nobody secret ; AUTH default wrong ; AUTH default secret ; GET a
AUTH secret ; AUTH wrong ; GET a ; @GET a
HELLO ; HELLO 2 ; HELLO 3 ; HELLO 4 ; GET a
HELLO 3 SETNAME app ; AUTH secret ; CLIENT GETNAME
HELLO 3 AUTH default wrong ; HELLO 3 AUTH default ; AUTH secret ; GET a
HELLO 3 AUTH default secret SETNAME app ; GET a ; CLIENT GETNAME
HELLO 2 SETNAME app AUTH default secret ; GET a ; CLIENT GETNAME
QUIT ; PING
""")

SCRIPT_COMMANDS = episodes(f"""
SCRIPT LOAD "return 1" ; EVALSHA {sha("return 1")} 0 ; @EVALSHA {sha("return 1").upper()} 0
EVAL "return 1" 0 ; SCRIPT EXISTS {sha("return 1")} {sha("return 2")} x ; EVALSHA {sha("return 1")} 0
SCRIPT LOAD "return 1" ; SCRIPT EXISTS {sha("return 1").upper()}
SCRIPT LOAD "return 1" ; FLUSHALL ; EVALSHA {sha("return 1")} 0 ; SCRIPT FLUSH ; EVALSHA {sha("return 1")} 0
SCRIPT LOAD "return (" ; SCRIPT EXISTS {sha("return (")}
SCRIPT LOAD "" ; EVALSHA {sha("")} 0
SCRIPT ; SCRIPT LOAD ; SCRIPT LOAD a b ; EVAL ; EVAL "return 1" ; EVALSHA x
EVALSHA x 0
EVALSHA x x
EVALSHA {sha("return 1")} x
EVAL "return 1" -1 ; EVAL "return 1" 2 a ; EVAL "return 1" x ; EVAL "return 1" 9223372036854775807
EVAL "return {{KEYS, ARGV}}" 0 ; EVAL "return {{KEYS, ARGV}}" 2 a b ; EVAL "return {{KEYS, ARGV}}" 1 a "" c
EVAL "redis.call('select', 1) redis.call('set', 'a', 1)" 0 ; GET a ; SELECT 1 ; GET a
SELECT 1 ; EVAL "redis.call('set', 'a', 1)" 0 ; GET a ; @GET a
EVAL "redis.call('set', 'a', 'x') redis.call('incr', 'a') redis.call('del', 'a')" 0 ; GET a
WATCH a ; @EVAL "redis.call('set', 'a', 1)" 0 ; MULTI ; EXEC
MULTI ; EVAL "return redis.call('incr', 'a')" 0 ; EVAL "error('boom')" 0 ; EVALSHA x 0 ; GET a ; EXEC
""")

# Each is returned from a script, where KEYS is {"a"} and holds "text", and ARGV is {"7", "\0\r\n\xff"}.
EXPRESSIONS = r"""
nil | true | false | 0 | -1 | 3.99 | -3.99 | 2^53 | -2^63 | 2^62 | '' | 'text' | '\0\r\n\255' | 1, 2
{} | {1, 'a', {2, {}}} | {1, nil, 3} | {true, false, 1.5} | {a = 1} | {1, a = 2} | {[2] = 1} | type | {type}
{ok = 'FINE'} | {ok = 'a\r\nb'} | {ok = ''} | {ok = 1} | {ok = 'a', err = 'B c'} | {1, {ok = 'a'}}
{err = 'MY fault'} | {err = 'fault'} | {err = 'A b\r\nc'} | {err = 1} | {1, {err = 'MY fault'}}
{double = 3.5} | {double = 3} | {map = {a = 1}} | {set = {a = true}} | {big_number = '123'}
{verbatim_string = {format = 'txt', string = 'a'}}
setmetatable({}, {__index = function() return 1 end})
KEYS | ARGV | #KEYS | #ARGV[2] | ARGV[1] + 1 | type(ARGV[1]) | KEYS[2]
redis.error_reply('MY fault') | redis.error_reply('fault') | redis.error_reply('-MY fault')
redis.error_reply('') | redis.error_reply('A b\r\n') | redis.error_reply() | redis.error_reply(1)
redis.error_reply('MY fault').err | redis.error_reply('fault').err | server.error_reply('MY fault')
redis.status_reply('FINE') | redis.status_reply('FINE').ok | redis.status_reply() | redis.status_reply(1)
server.status_reply('a\nb') | redis.status_reply('a', 'b')
redis.sha1hex('') | redis.sha1hex(ARGV[2]) | server.sha1hex(12) | redis.sha1hex() | redis.sha1hex('a', 'b')
redis.call('get', KEYS[1]) | server.call('GET', 'b') | type(redis.call('get', 'b')) | server.pcall('ping')
redis.call('set', 'b', 1).ok | type(redis.call('incr', 'b')) | redis.call('mget', 'b', 'a', 'b')
type(redis.call('mget', 'b')[1]) | redis.call('type', 'a').ok | type(redis.call('set', 'a', 1, 'nx'))
redis.call('incrby', 'b', '9007199254740993') | type(redis.call('incrbyfloat', 'b', 0.5))
type(redis.call('scan', 0)[1]) | #redis.call('time') | redis.call('echo', ARGV[2])
redis.call('echo', 7) | redis.call('echo', -0.1) | redis.call('echo', 1/3) | redis.call('echo', 1e15)
redis.call('echo', 2^53) | redis.call('echo', 1e18) | redis.call('echo', 1e21) | redis.call('echo', 1e8)
redis.call('echo', 1234567.125) | redis.call('echo', 0.0001) | redis.call('echo', 1e-7)
redis.call('echo', 1/0) | redis.call('pexpireat', 'a', 4102444800 * 1000)
redis.call('incr', 'a') | redis.pcall('incr', 'a') | redis.pcall('incr', 'a').err
{pcall(redis.call, 'incr', 'a')} | {pcall(redis.pcall, 'incr', 'a')} | {pcall(redis.call, 'get', 'a')}
redis.call() | redis.pcall() | redis.call('nope') | redis.pcall('nope') | redis.call('get')
redis.call('get', {}) | redis.pcall('get', true) | redis.call('get', nil) | redis.pcall('get', 'a', 'b')
redis.call('multi') | redis.pcall('exec') | redis.pcall('watch', 'a') | redis.pcall('eval', 'return 1', 0)
redis.pcall('script', 'flush') | redis.pcall('auth', 'x') | redis.pcall('hello') | redis.pcall('quit')
redis.pcall('client', 'id') | redis.pcall('config', 'get', 'databases')
error('boom') | error('boom', 0) | error({err = 'MY fault'}) | error(redis.error_reply('MY fault')) | error()
assert(false, 'boom') | {pcall(error, 'boom')} | {pcall(error, {err = 'MY fault'})} | nil + 1 | nope | (
(function() leak = 1 end)() | (function() redis.call = nil end)() | (function() string.rep = nil end)()
tostring(1e15) | tostring(0.1) | tostring(2^53) | 10 / 2 .. '' | tonumber('0x10') | tonumber('x')
tostring(tonumber('9.666333000000001')) | tonumber(' 12 ') | tonumber('12x') | tonumber('1e3')
tonumber('5.') | tonumber('') | tonumber('-') | tonumber('1e999') > 0 | tonumber(8) | tonumber({})
tonumber('ff', 16) | tonumber(11, 2) | tonumber('12', nil) | tonumber('0.1') == 0.1
tonumber('+7') | tonumber(nil)
string.format('%d %5.2f %s %x', 3, 1.5, 'a', 255) | ('ab'):rep(2):upper() | {string.find('a.b', '.', 1, true)}
{string.gsub('a b', '%a', '%0%0')} | {string.byte(ARGV[2], 1, -1)} | string.match('k:12', ':(%d+)')
table.concat({1, 'a'}, ',') | table.remove({1, 2}) | table.getn({1, 2}) | {unpack({1, 2, 3}, 2)}
select('#', 1, nil) | {next({5})} | rawget({5}, 1) | rawequal('a', 'a') | _VERSION
math.floor(-2.5) | math.ceil(2.5) | math.max(1, 9) | math.fmod(7, 4) | -7 % 4 | tostring(math.huge)
bit.band(12, 10) | bit.bxor(-1, 5) | bit.lshift(1, 31) | bit.rshift(-1, 28) | bit.tohex(255) | bit.tobit(2^32)
"""

SCRIPT_VALUES = [
    [(0, [b"SET", b"a", b"text"]),
     (0, [b"EVAL", b"return " + expression.encode(), b"1", b"a", b"7", b"\0\r\n\xff"]),
     (0, [b"MGET", b"a", b"b"])]
    for line in EXPRESSIONS.strip().splitlines() for expression in line.split(" | ")]

# Valkey runs these; here each is an error, never a pretended success.
NOT_OFFERED = episodes("""
PFADD a b
COMMAND DOCS get
XGROUP CREATE a b 0 MKSTREAM
FUNCTION LIST
EVAL "return type(coroutine.create)" 0
EVAL "return loadstring('return 1')()" 0
""")
