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
    if command == b"KEYS":
        return Reply(reply.kind, tuple(sorted(reply.body)))
    if command == b"SCAN":  # one step's keys are arbitrary; the player compares whole walks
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
