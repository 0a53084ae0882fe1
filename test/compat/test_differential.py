"""The same commands get the same replies from this server and from Valkey."""

import random

import pytest

import cases
import grammar
from grammar import command, relayed
from player import Player
from processes import REDIS_BIN, VALKEY_BIN, miftah, peer
from wire import Wire, to_bytes

STEPS = 40
DATA = grammar.STRINGS + grammar.KEYSPACE
in_both_protocols = pytest.mark.parametrize("protocol", [2, 3], ids=["resp2", "resp3"])

# A wrong write that nothing in the episode happened to read shows up here.
AUDIT = [(2, [to_bytes(word) for word in words]) for database in grammar.DATABASES for words in [
    ["SELECT", database], ["KEYS", "*"], ["MGET", *dict.fromkeys(grammar.KEYS)],
    *(["PEXPIRETIME", key] for key in dict.fromkeys(grammar.KEYS) if database == 0)]]


def data_step(rng):
    return 0, command(rng, DATA * 2 + grammar.FLUSHES)


def transaction_step(rng):
    if rng.random() < 0.3:
        return 1, command(rng, DATA + grammar.FLUSHES + grammar.TRANSACTIONS)
    return 0, command(rng, rng.choice([DATA, grammar.TRANSACTIONS]))


def connection_step(rng):
    return 0, command(rng, rng.choice([grammar.CONNECTION] * 4 + [DATA, grammar.TRANSACTIONS]))


def script_step(rng):
    if rng.random() < 0.15:
        return rng.randrange(2), command(rng, grammar.TRANSACTIONS)
    return rng.randrange(2), relayed(rng, DATA + grammar.FLUSHES)


def delex_step(rng):
    return 0, command(rng, grammar.DELEX)


def random_episodes(config, step, protocol):
    rng = random.Random(f"{config.getoption('seed')} {step.__name__} {protocol}")
    return ([step(rng) for _ in range(STEPS)] + AUDIT for _ in range(config.getoption("episodes")))


def expect_agreement(player, episodes, protocol):
    if report := player.check(episodes, protocol):
        pytest.fail(report, pytrace=False)


@in_both_protocols
@pytest.mark.parametrize("step", [data_step, transaction_step, connection_step, script_step])
def test_random_commands_get_valkeys_replies(pytestconfig, valkey, port, step, protocol):
    expect_agreement(Player(valkey, port), random_episodes(pytestconfig, step, protocol), protocol)


@in_both_protocols
@pytest.mark.parametrize("group", ["COMMANDS", "SCRIPT_COMMANDS", "SCRIPT_VALUES"])
def test_chosen_cases_get_valkeys_replies(valkey, port, group, protocol):
    expect_agreement(Player(valkey, port), getattr(cases, group), protocol)


@in_both_protocols
def test_delex_gets_redis_replies(pytestconfig, port, protocol):
    with peer(REDIS_BIN) as redis:
        expect_agreement(Player(redis, port), random_episodes(pytestconfig, delex_step, protocol), protocol)


def test_authentication_gets_valkeys_replies():
    with peer(VALKEY_BIN, password="secret") as valkey, miftah(password="secret") as port:
        expect_agreement(Player(valkey, port, password="secret"), cases.AUTHENTICATION, protocol=2)


def test_what_is_not_offered_is_an_error(valkey, port):
    with Wire(valkey) as reference, Wire(port) as ours:
        for [(_, words)] in cases.NOT_OFFERED:
            assert reference.call("FLUSHALL").kind == b"+"
            assert reference.call(*words).kind != b"-", words
            assert ours.call(*words).kind == b"-", words
