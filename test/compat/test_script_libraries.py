"""Scripts that use the libraries, the flags and RESP3 get the replies that Valkey gives them."""

import hashlib
import random
import re

import pytest

import processes
from wire import Reply, Wire

POSITION = re.compile(rb"user_script:\d+: | script: (\w+, )?on @user_script(:\d+)?\.$")
# Shows any values exactly, in an order that does not depend on the interpreter's tables.
SHOW = """
local function show(value)
  if type(value) == 'number' then return value ~= value and 'nan' or struct.pack('>d', value) end
  if type(value) == 'string' then return '"' .. value .. '"' end
  if type(value) == 'userdata' then return value == cjson.null and 'null' end
  if type(value) ~= 'table' then return tostring(value) end
  local entries = {}
  for key, item in pairs(value) do entries[#entries + 1] = redis.sha1hex(show(key)) .. show(item) end
  table.sort(entries, function(a, b) return a:sub(1, 40) < b:sub(1, 40) end)
  return '{' .. table.concat(entries, ',') .. '}'
end
local function all(...) return {select('#', ...), show({...})} end
local function nest(depth) local t = {} for _ = 2, depth do t = {t} end return t end
local function list(count) local t = {} for i = 1, count do t[i] = i end return t end
local cycle = {} cycle[1] = cycle
"""

NUMBERS = [f"{sign}(2^{power}{step})" for sign in ("", "-") for power in (5, 7, 8, 15, 16, 31, 32, 53, 63, 64)
           for step in ("-1", "", "+1")]
NUMBERS += "0 0.5 0.1 -1.5 1e15 1e100 1e-7 1e-320 2^127 2^128 1/0 -1/0".split()
VALUES = NUMBERS + r"""
nil | true | false | type | cjson.null | '' | '12' | 'a/"\\\0\1\r\n\127\200\255' | tonumber('-0')
('x'):rep(31) | ('x'):rep(32) | ('x'):rep(255) | ('x'):rep(256) | ('x'):rep(65535) | ('x'):rep(65536)
{} | {{}} | {1, 'a', false} | {a = {b = {1.5}}} | {[2] = 1} | {[0] = 1} | {[-1] = 1} | {[1.5] = 1}
{[11] = 1} | {[true] = 1} | {[{}] = 1} | {['1'] = 1} | {1, nil, 3} | {type} | {[2] = 'b', [1] = 'a'}
list(15) | list(16) | list(65536) | nest(16) | nest(17) | nest(1000) | nest(1001) | cycle
setmetatable({}, {__index = {1}})
""".strip().replace("\n", " | ").split(" | ")

CALLS = r"""
cjson.encode() | cjson.encode(1, 2) | cjson.decode() | cjson.decode(12) | cjson.decode({}) | cjson.nothing
cjson.encode(0/0) | cjson._VERSION | cjson.encode_max_depth() | cjson.encode_sparse_array()
cjson.encode_keep_buffer() | cjson.decode_invalid_numbers() | cjson.encode_number_precision(15)
cjson.new().encode({1}) | cmsgpack.pack() | cmsgpack.pack(1, nil, 'a', {}) | cmsgpack.unpack()
cmsgpack.unpack(12) | cmsgpack.unpack(cmsgpack.pack(0/0)) | cmsgpack.unpack_limit('\1')
cmsgpack.unpack(('\145'):rep(900) .. '\1') ~= nil | cmsgpack.unpack(('\1'):rep(9000))
struct.pack() | struct.pack('i') | struct.pack('s', {}) | struct.unpack('b') | struct.size()
struct.size('i99999999999') | struct.size('c2147483647c2147483647') | struct.size('i-1')
struct.unpack('bc0b', '\2abc') | struct.unpack('bc0', '\9a') | struct.unpack('bc0', '\255a')
struct.unpack('c1c0', '2ab') | struct.unpack('b', 'ab', 0) | struct.unpack('b', 'ab', 2)
struct.unpack('b', 'ab', 3) | struct.unpack('b', 'ab', -1) | struct.unpack('', 'ab', 9)
struct.unpack('s', 'ab') | struct.pack('c2c0s', 'abc', 'de', 12) | struct.pack('c4', 'abc')
xpcall(function() return 1, nil, 3 end, type) | xpcall(function(...) return select('#', ...) end, type, 1)
xpcall(function() error({1}) end, function(e) return e, 2 end) | xpcall(error, error) | xpcall(type)
xpcall(function() redis.call('INCRBY', 'a', 'b') end, function(e) return e.err end) | xpcall(nil, type)
redis.log() | redis.log(0) | redis.log('a', 'b') | redis.log(4, 'b') | redis.log(-1, 'b')
server.log('0', {}, 1) | redis.log(0.5, '') | redis.LOG_DEBUG, redis.LOG_VERBOSE, redis.LOG_NOTICE
redis.LOG_WARNING | redis.setresp() | redis.setresp(4) | redis.setresp('3') | redis.setresp(2, 2)
pcall(redis.setresp, 1) | redis.set_repl() | redis.set_repl(4) | redis.set_repl(-1) | redis.set_repl(3)
redis.REPL_NONE, redis.REPL_AOF, redis.REPL_SLAVE, redis.REPL_REPLICA, redis.REPL_ALL
""".strip().replace("\n", " | ").split(" | ")

JSON = [b"", b" ", b"null", b"[null,1]", b'{"a":null,"a":2}', b"[1,]", b"{1:2}", b"1 2", b"1e999", b"-0",
        b"0x10", b"+1", b"01", b"nan", b"-Infinity", b"9007199254740993", b"tru", b'"a', b'"\\ud83d"',
        b'"\\u0000\\u00e9\\ud83d\\ude00"', b'"\\x"', b'"\xff\n"', b"1\0", b"[1]\0x", b"[" * 1001,
        b"[" * 1000 + b"]" * 1000, b'{"id":"7","data":{"to":["a","b"],"n":1.25e2},"opts":{},"done":false}']
PACKED = ["", *"""
c1 c40161 d40100 c70000 cfffffffffffffffff d38000000000000000 ca7fc00000 d900 a261 dbffffffff61 ddffffffff01
dfffffffff 9301c003 81c001 8101c0 82a16101a16102 8190c3 de00010102 dc0000 01a16192c2c3e0
81cb7ff800000000000001""".split()]
FORMATS = [" ", *"b B h H l L T i I i1 i3 I3 I5 i8 I8 I16 i33 f d x c c3 c0 s z ? !3 ! !2 > <".split()]
SHEBANGS = ["#!lua", "#!LUA", "#!", "#!js", "#! lua", "#!lua flags=", "#!lua flags=no-writes",
            "#!lua flags=no-writes,", "#!lua flags=NO-WRITES", "#!lua name=a", '#!lua "a', "",
            "#!lua  'flags=no-writes'\tflags=allow-oom\r", "#!lua flags=a",
            "#!lua flags=allow-oom,allow-stale,no-cluster,allow-cross-slot-keys"]


def without_positions(reply):
    if isinstance(reply.body, tuple):
        return Reply(reply.kind, tuple(map(without_positions, reply.body)))
    return Reply(reply.kind, POSITION.sub(b"", reply.body)) if reply.kind == b"-" else reply


class Pair:
    """Sends each command to both servers, and notes where they differ."""

    def __init__(self, *wires):
        self.wires = wires
        self.differences = []

    def call(self, *words):
        ours, theirs = (without_positions(wire.call(*words)) for wire in self.wires)
        if ours != theirs:
            request = [str(word).removeprefix(SHOW)[:100] for word in words]
            self.differences.append(f"{request}: {str(ours)[:200]} is not {str(theirs)[:200]}")

    def show(self, expression, *arguments):
        self.call("EVAL", f"{SHOW}return all({expression})", 0, *arguments)

    def check(self):
        assert not self.differences, "\n".join(self.differences)


@pytest.fixture(params=[2, 3], ids=["resp2", "resp3"])
def pair(request, port):
    with processes.peer(processes.VALKEY_BIN) as valkey, Wire(port) as ours, Wire(valkey) as theirs:
        for wire in ours, theirs:
            wire.call("HELLO", request.param)
        yield Pair(ours, theirs)


def test_values_are_encoded_byte_for_byte(pair):
    for value in VALUES:
        pair.show(f"cjson.encode({value})")
        pair.show(f"cmsgpack.pack({value})")
        pair.show(f"cmsgpack.unpack(cmsgpack.pack({value}))")
    pair.check()


def test_awkward_input_is_decoded_or_refused(pair):
    for text in JSON:
        pair.show("cjson.decode(ARGV[1])", text)
    for packed in PACKED:
        pair.show("cmsgpack.unpack(ARGV[1])", bytes.fromhex(packed))
    for offset in range(-1, 7):
        pair.show(rf"cmsgpack.unpack_one('\1\161a\145\2', {offset})")
        for limit in range(-1, 5):
            pair.show(rf"cmsgpack.unpack_limit('\1\161a\145\2', {limit}, {offset})")
    pair.check()


def test_structures_are_packed_and_unpacked(pair, pytestconfig):
    for number in NUMBERS:
        pair.show(f"struct.pack('bHi3>lI8I16fd', {', '.join([number] * 8)})")
    chance = random.Random(pytestconfig.getoption("seed"))
    for _ in range(500):
        layout = "".join(chance.choices(FORMATS, k=chance.randrange(1, 5)))
        pair.show("struct.size(ARGV[1])", layout)
        pair.show("struct.pack(ARGV[1], 1, -200, 70000.5, 2^40)", layout)
        data = bytes(chance.choices(b"\0\1\2\x7f\x80\xff", k=chance.randrange(40)))
        pair.show("struct.unpack(ARGV[1], ARGV[2], ARGV[3])", layout, data, chance.randrange(1, 4))
    pair.check()


def test_functions_check_their_arguments(pair):
    for call in CALLS:
        pair.show(call)
    pair.check()


def test_a_script_chooses_the_protocol_of_its_calls(pair):
    pair.call("SET", "a", 1)
    for choice in "redis.setresp(3)", "", "redis.setresp(3) redis.setresp(2)":
        for value in ["true", "false", "{true, false, 1}", "redis.call('GET', 'none')", "redis.call('PING')",
                      "redis.call('MGET', 'a', 'none', 'a')", "redis.pcall('INCRBY', 'a', 'b').err"]:
            pair.call("EVAL", f"{choice} return {value}", 0)
            pair.call("EVAL", f"{SHOW}{choice} return all({value})", 0)
        pair.call("EVAL", f"{choice} local info = redis.call('INFO', 'cluster') return info.verbatim_string"
                  " and {info.verbatim_string.format, info.verbatim_string.string:sub(1, 9)}", 0)
    pair.check()


def test_collections_reach_a_script_as_maps_sets_and_doubles(pair):
    pair.call("HSET", "h", "a", 1, "b", "")
    pair.call("SADD", "s", "a", 1)
    pair.call("ZADD", "z", 0.1, "a", "-inf", "b", 1e30, "c")
    for version in 2, 3:
        for command in ["HGETALL h", "HGETALL none", "SMEMBERS none", "ZSCORE z a", "ZSCORE z none",
                        "ZRANGE z 0 -1 WITHSCORES", "LPOP none 2", *["SMEMBERS s"] * (version == 3)]:
            pair.show(f"redis.setresp({version}) or redis.call(unpack(ARGV))", *command.split())
    pair.check()


def test_flags_and_read_only_commands_decide_what_may_write(pair):
    pair.call("EVAL", "#!lua", 0)
    for line in SHEBANGS:
        for body in "return redis.call('GET', 'a')", "redis.call('INCR', 'a')", "redis.pcall('DEL', 'a')":
            source = f"{line}\n{body}"
            pair.call("SCRIPT", "LOAD", source)
            for suffix in "_RO", "":
                pair.call("EVAL" + suffix, source, 0)
                pair.call("EVALSHA" + suffix, hashlib.sha1(source.encode()).hexdigest(), 0)
                pair.call("GET", "a")
    pair.check()
