"""Ways to make and play steps, for the tests of sorted sets and streams."""

import pytest

from grammar import command, relayed
from wire import Wire, to_bytes


def step(*words):
    return 0, [to_bytes(word) for word in words]


def random_step(rng, forms):
    """Mostly one of `forms`, at times through a script or in a transaction."""
    luck = rng.random()
    if luck < 0.06:
        return step("MULTI" if luck < 0.015 else "EXEC")
    return 0, (relayed if luck < 0.2 else command)(rng, forms)


def expect_same_replies(reference_port, our_port, steps, protocol):
    """For episodes too long to be cut down."""
    with Wire(reference_port) as reference, Wire(our_port) as ours:
        assert reference.call("HELLO", protocol).kind == ours.call("HELLO", protocol).kind
        for _, words in steps:
            expected, actual = reference.call(*words), ours.call(*words)
            if expected != actual:
                pytest.fail(f"{words!s:.200}\nreference: {expected!s:.300}\nours:      {actual!s:.300}")
