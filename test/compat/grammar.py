"""Random commands with awkward arguments. A form is a line of words, and each <name> is drawn afresh."""

from differences import FAR_FUTURE, RELAY, is_portable
from wire import to_bytes

MAX, MIN = 2**63 - 1, -2**63
KEYS = ["a", "a", "a", "b", "b", "A", "", "a*", "ab]", b"\x00\xff\r\n"]
DATABASES = [0, 1, 15]
NOT_INTEGERS = ["", "x", "1.0", "1e3", " 1", "1 ", "+1", "01", "-0", "-", "0x10", b"1\x00", MAX + 1, MIN - 1,
                2**64]
INTEGERS = [0, 1, -1, 2, 10, -7, 2**31, 2**32, MAX, MAX - 1, MIN, MIN + 1]
FLOATS = ["0.1", "-0.1", "1.5", "3.0e3", ".5", "5.", "-0.0", "1e-17", "1e-30", "-1e-30", "1e17", "1e30",
          "1e308", "1e4932", "-1e4932", "1e5000", "1e-5000", "0x1p3", "inf", "-inf", "infinity", "nan", "1e",
          ".", "1,5", "1.5x", "\t1", "0." + "3" * 40, "1" * 6000]
TEXTS = ["", "v", "v", "w", "hello world", b"\x00\r\n\xff", "x" * 300, "nx"]
ODD_MILLIS = [0, -1, MAX, MIN, "", "x", "1.5", MAX + 1]
ODD_SECONDS = ODD_MILLIS + [MAX // 1000, MAX // 1000 + 1, MIN // 1000 + 1, MIN // 1000]
GLOB_PIECES = ["*", "*", "?", "a", "a", "b", "A", "[ab]", "[^a]", "[a-c]", "[c-a]", "[]", "[^]", "[", "]",
               "[a", "[a-", "[a-]", "[\\]]", "\\", "\\*", "\\a", "-", "^", b"\x00", b"\xff", b"[\x00-b]"]

# Lifetimes are long and far apart, so that no reply depends on which server's clock ticked first.
DRAWS = {
    "key": lambda rng: rng.choice(KEYS),
    "value": lambda rng: rng.choice(rng.choice([TEXTS, TEXTS, TEXTS, INTEGERS, FLOATS, NOT_INTEGERS])),
    "integer": lambda rng: rng.choice(rng.choice([INTEGERS, INTEGERS, INTEGERS, NOT_INTEGERS])),
    "float": lambda rng: rng.choice(rng.choice([FLOATS, FLOATS, INTEGERS, NOT_INTEGERS])),
    "index": lambda rng: rng.choice([rng.randint(-14, 14), rng.randint(-3, 3), DRAWS["integer"](rng)]),
    "offset": lambda rng: rng.choice([0, 0, 1, 3, 20, 5000, -1, 2**26 + 1, 2**32, MAX, MIN, "", "x"]),
    "seconds": lambda rng: mostly(rng, rng.randrange(1, 10**6) * 1000, ODD_SECONDS),
    "millis": lambda rng: mostly(rng, rng.randrange(1, 10**6) * 10**6, ODD_MILLIS),
    "second": lambda rng: mostly(rng, rng.choice([1, FAR_FUTURE, FAR_FUTURE + 1]), ODD_SECONDS),
    "milli": lambda rng: mostly(rng, FAR_FUTURE * 1000 + rng.choice([0, 499, 500, 1000]),
                                ODD_MILLIS + [1, 2**48, MAX - 1]),
    "glob": lambda rng: glob(rng),
    "database": lambda rng: rng.choice(DATABASES * 3 + [16, -1, 2**31, MAX, "", "x", "01"]),
    "count": lambda rng: rng.choice([1, 2, 10, 1000, 2**31, 0, -1, "x", MAX + 1]),
    "cursor": lambda rng: rng.choice([0] * 12 + ["x", "1.5", "-1", 2**64]),
    "type": lambda rng: rng.choice(["string", "STRING", "hash", "list", "set", "zset", "stream", "nope"]),
    "name": lambda rng: rng.choice(["app", "app-2", "", "two words", "a\nb", b"\xff"]),
}

# A form may end in {group}: up to three options of that group, in any order, repeats included.
LIFETIMES = ["EX <seconds>", "PX <millis>", "EXAT <second>", "PXAT <milli>"]
OPTIONS = {
    "set": LIFETIMES + ["NX", "XX", "GET", "KEEPTTL", "IFEQ <value>", "IFEQ v", "PERSIST"],
    "getex": LIFETIMES * 2 + ["PERSIST", "PERSIST", "KEEPTTL", "NX", "GET"],
    "expire": ["NX", "XX", "GT", "LT"] * 3 + ["NOPE"],
    "scan": ["MATCH <glob>", "COUNT <count>", "TYPE <type>"] * 3 + ["NOPE"],
    "flush": ["SYNC", "ASYNC", "NOPE"],
    "keys": ["<key>"],
    "pairs": ["<key> <value>"],
    "hello": ["SETNAME <name>", "AUTH default <value>", "AUTH nobody <value>", "NOPE"],
}

WRITES = ["SET <key> <value>", "SET <key> v", "SET <key> <value> {set}", "MSET <key> <value> {pairs}"]
STRINGS = WRITES * 3 + [
    "GET <key>", "SETNX <key> <value>", "SETEX <key> <seconds> <value>", "PSETEX <key> <millis> <value>",
    "GETSET <key> <value>", "GETDEL <key>", "GETEX <key> {getex}", "MGET <key> {keys}",
    "MSETNX <key> <value> {pairs}", "APPEND <key> <value>", "STRLEN <key>", "GETRANGE <key> <index> <index>",
    "SETRANGE <key> <offset> <value>", "INCR <key>", "DECR <key>", "INCRBY <key> <integer>",
    "DECRBY <key> <integer>", "INCRBYFLOAT <key> <float>", "DELIFEQ <key> <value>", "DELIFEQ <key> v"]
KEYSPACE = [
    "DEL <key> {keys}", "UNLINK <key> {keys}", "EXISTS <key> {keys}", "TOUCH <key> {keys}", "TYPE <key>",
    "RENAME <key> <key>", "RENAMENX <key> <key>", "EXPIRE <key> <seconds> {expire}",
    "PEXPIRE <key> <millis> {expire}", "EXPIREAT <key> <second> {expire}", "PEXPIREAT <key> <milli> {expire}",
    "TTL <key>", "PTTL <key>", "EXPIRETIME <key>", "PEXPIRETIME <key>", "PERSIST <key>", "KEYS <glob>",
    "SCAN <cursor> {scan}", "DBSIZE", "SELECT <database>"]
FLUSHES = ["FLUSHDB {flush}", "FLUSHALL {flush}"]
TRANSACTIONS = ["MULTI"] * 4 + ["EXEC"] * 5 + ["WATCH <key> {keys}"] * 4 + ["DISCARD", "UNWATCH"]
CONNECTION = [
    "PING", "PING <value>", "ECHO <value>", "AUTH <value>", "AUTH default <value>", "AUTH nobody <value>",
    "HELLO", "HELLO 2 {hello}", "HELLO 3 {hello}", "HELLO <integer>", "CLIENT ID", "CLIENT GETNAME",
    "CLIENT SETNAME <name>", "CLIENT SETINFO LIB-NAME <name>", "CLIENT SETINFO LIB-VER <name>",
    "CLIENT SETINFO NOPE <name>", "CLIENT LIST", "CLIENT KILL ID 4000000000", "CLIENT KILL 127.0.0.1:1",
    "CLIENT NOPE", "READONLY", "INFO", "INFO server", "CONFIG GET databases", "CONFIG GET nope",
    "CONFIG GET DATABASE? nope", "CONFIG NOPE", "COMMAND COUNT", "COMMAND NOPE", "TIME", "NOPE {keys}",
    "SCRIPT EXISTS <key> {keys}", "SCRIPT FLUSH {flush}", "SCRIPT NOPE"]
DELEX = ["SET <key> v", "SET <key> <value>", "GET <key>", "DELEX <key>", "DELEX <key> IFEQ v",
         "DELEX <key> IFNE v", "DELEX <key> IFEQ <value>", "DELEX <key> IFNE <value>", "DELEX <key> NOPE v"]


def mostly(rng, usual, others):
    return rng.choice(others) if rng.random() < 0.3 else usual


def glob(rng):
    pattern = b"".join(map(to_bytes, rng.choices(GLOB_PIECES, k=rng.randint(0, 4))))
    return pattern if is_portable(pattern) else b"*"


def expand(rng, form):
    words = []
    for word in form.split():
        if word.startswith("{"):
            for option in rng.choices(OPTIONS[word[1:-1]], k=rng.choice([0, 1, 1, 1, 2, 2, 3])):
                words += expand(rng, option)
        elif word.startswith("<"):
            words.append(to_bytes(DRAWS[word[1:-1]](rng)))
        else:
            words.append(rng.choice([word, word, word.lower(), word.title()]).encode() if word.isupper()
                         else word.encode())
    return words


def command(rng, forms):
    """One of `forms`, now and then with words missing or one too many."""
    words = expand(rng, rng.choice(forms))
    luck = rng.random()
    if luck < 0.03:
        return words[:rng.randint(1, len(words))]
    return words + [b"extra"] if luck < 0.05 else words


def relayed(rng, forms):
    """A command run by a script, so that its reply is converted to Lua and back."""
    return [b"EVAL", rng.choice(RELAY), b"0"] + command(rng, forms)
