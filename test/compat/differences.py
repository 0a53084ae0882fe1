"""Every way in which a reply may differ from the reference server's. docs/clients.md lists the same ones."""

import re

from wire import Reply

FAR_FUTURE = 4102444800  # the tests' absolute deadlines start here; earlier ones were read off a clock
RELAY = [b"return redis.call(unpack(ARGV))", b"return redis.pcall(unpack(ARGV))"]
# Cut from errors on both sides: positions in scripts, and names of things that only the reference has.
OWN_WORDING = re.compile(b"|".join([
    rb"user_script:\d+: ",
    rb" script: (\w+, )?on @user_script(:\d+)?\.$",
    rb"(?<=maximum allowed size) \((proto-max-bulk-len|64 MiB)\)",
    rb"(?<='\.) (Try \w+ HELP\.|This server's \w+ offers: .*)$",
    rb"(?<=Unknown command called from script): '.*?'(?= script: |$)",
    rb"(?<=This) Valkey(?= command is not allowed)",
    rb"(?<=Invalid condition\.) Use IFEQ.*$"]))
IDENTITY = {b"server", b"version", b"id", b"modules"}
SELF_DESCRIPTIONS = {b"INFO", b"TIME", b"COMMAND", b"COMMAND COUNT", b"CLIENT ID", b"CLIENT LIST"}
# The word that holds each scan's cursor.
CURSOR_AT = {b"SCAN": 1, b"HSCAN": 2, b"SSCAN": 2, b"ZSCAN": 2}
UNORDERED = {b"KEYS", b"HKEYS", b"HVALS", b"HGETALL", b"SMEMBERS", b"SINTER", b"SUNION", b"SDIFF", b"SPOP"}
RANDOM = {b"HRANDFIELD", b"SRANDMEMBER", b"ZRANDMEMBER"}
CLOCK_UNITS = {b"TTL": 1, b"PTTL": 1000, b"EXPIRETIME": 1, b"PEXPIRETIME": 1000}


def is_portable(glob):
    """Valkey lets `*` match the empty key but not `**`, and sorts bytes over 127 as the machine's char."""
    return not re.search(rb"^\*\*+$|-\xff|\xff-", glob)


def subject(words):
    """The command that makes the reply: the one that a relay script runs, or else `words` itself."""
    return words[3:] if len(words) > 3 and words[1] in RELAY else words


def name(words):
    has_subcommands = words[0].upper() in (b"CLIENT", b"COMMAND", b"CONFIG", b"SCRIPT")
    return b" ".join(words[:2 if has_subcommands else 1]).upper()


def items(words, parts):
    """The parts of an unordered reply, with each field or member joined to its value or score."""
    bare = {b"NOVALUES", b"NOSCORES"} & {word.upper() for word in words[3:]}
    paired = name(words) in (b"HGETALL", b"HSCAN", b"ZSCAN") and not bare
    return list(zip(parts[::2], parts[1::2], strict=True) if paired else zip(parts))


def shape(reply):
    return Reply(reply.kind, tuple(map(shape, reply.body)) if isinstance(reply.body, tuple) else b"")


def normalise(words, reply):
    command = name(subject(words))
    if reply.kind == b"-":
        return Reply(b"-", OWN_WORDING.sub(b"", reply.body))
    if reply.kind == b"+":
        return reply
    if command in SELF_DESCRIPTIONS:
        return Reply(reply.kind)
    if command == b"HELLO":
        fields = zip(reply.body[::2], reply.body[1::2])
        return Reply(reply.kind, tuple(part for field, value in fields for part in
                                       (field, Reply(value.kind) if field.body in IDENTITY else value)))
    if command in UNORDERED and isinstance(reply.body, tuple):
        return Reply(reply.kind, tuple(sorted(items(subject(words), reply.body))))
    if command in RANDOM:
        return shape(reply)
    if command in CURSOR_AT:  # one step's items are arbitrary; the player compares whole walks
        return Reply(reply.kind, tuple(Reply(part.kind) for part in reply.body))
    return reply


def agree(words, expected, actual, elapsed):
    """Whether two replies to `words` are the same, given that the clocks were read `elapsed` apart."""
    command = name(subject(words))
    if command in CLOCK_UNITS and expected.kind == actual.kind == b":":
        units, theirs, ours = CLOCK_UNITS[command], int(expected.body), int(actual.body)
        from_clock = command.endswith(b"TTL") or theirs < FAR_FUTURE * units
        if from_clock and min(theirs, ours) > 0:
            return abs(theirs - ours) <= elapsed * units + 1
    return normalise(words, expected) == normalise(words, actual)
