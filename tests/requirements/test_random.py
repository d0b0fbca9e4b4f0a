"""Machines and verdicts against exhaustive search."""

import re
from collections import Counter
from random import Random

import pytest

import rncproof
from rncproof.api.requirements import Requirements
from rncproof.automata.machine import Machine
from rncproof.automata.moore import allows
from tests.requirements.worlds import LABELS, LETTERS, Elman, Table, World, text

# A tie of all labels does whatever any network could.
ANY_NETWORK = Table([[0, 0]], [list(LABELS)])


def keywords(world):
    return {
        "spec": world.spec,
        "assume": world.assume and rncproof.Formula(text(world.assume)),
        "require": world.require and text(world.require),
        "env": world.env,
    }


def shortest_failure(machine, network):
    """By the steps of `docs/certificate.md`, section 3."""
    level = {(network.start, q) for q in machine.after(machine.initial, None, bits=False)}
    seen, length = set(), 0
    while level:
        seen |= level
        length += 1
        arrivals = [
            (network.step(hidden, LETTERS[i]), target)
            for hidden, q in level
            for i, target in machine.offers(q)
        ]
        level = set()
        for hidden, q in arrivals:
            for label in network.labels(hidden):
                if not allows(machine.output[q], label, bits=False):
                    return length
                following = machine.after(q, label, bits=False)
                level |= {(hidden, s) for s in following if machine.live[s]} - seen
    return None


def test_a_machine_fails_exactly_when_the_definitions_say_so():
    rng, seen = Random(0), Counter()
    model = rncproof.load_model(ANY_NETWORK.model())
    for _ in range(250):
        world = World.random(rng)
        try:
            posed = Requirements(**keywords(world)).for_model(model, (), ignore_empty=True)
        except rncproof.InputError as error:
            # An empty part is refused even beside another part that asks something.
            is_one_part = re.search("no label could break|asks nothing|no bad state is", str(error))
            assert is_one_part or world.shortest_failure(ANY_NETWORK) is None, world
            seen["empty"] += 1
            continue
        machine = Machine.of(posed.machine)
        assert world.shortest_failure(ANY_NETWORK) is not None, world
        for network in (ANY_NETWORK, *(Table.random(rng) for _ in range(6))):
            expected = world.shortest_failure(network)
            assert shortest_failure(machine, network) == expected, (world, network)
            seen["safe" if expected is None else "late" if expected > 2 else "early"] += 1
    assert min(seen.values()) > 20 and len(seen) == 4, seen


def cases(seed, kind, count, most):
    """Half of them are safe, and none of the others fails at the first letter."""
    rng = Random(seed)
    while count:
        world, network = World.random(rng), kind.random(rng)
        expected = world.shortest_failure(network, most)
        if expected != 1 and (expected is None) == (count % 2 == 0):
            try:
                model = rncproof.load_model(network.model())
                Requirements(**keywords(world)).for_model(model, (), ignore_empty=True)
            except rncproof.InputError:
                continue
            count -= 1
            yield world, network, model, expected


@pytest.mark.parametrize(("kind", "most"), [(Table, None), (Elman, 6)])
def test_verdicts_agree_with_exhaustive_search(kind, most):
    for world, network, model, expected in cases(1, kind, 14, most):
        asked = keywords(world) | {"ignore_empty": True, "max_length": most}
        result = rncproof.certify(model, **asked)
        assert result.verdict == ("proved" if expected is None else "refuted"), (world, network)
        assert rncproof.check(result, model=model, **asked).verdict == result.verdict
        if expected is not None:
            word = rncproof.expand_word(result.words[0])
            assert world.shortest_failure(network, len(word), word) is not None, (world, word)
            if world.env:
                assert_is_a_run(result.trace, world.env, network)


def assert_is_a_run(trace, env, network):
    possible, hidden = env["initial"], network.start
    for state, letter, action, times in trace.steps:
        for _ in range(times):
            hidden = network.step(hidden, letter)
            assert state in possible and letter == env["observation"][state]
            assert action in network.labels(hidden)
            possible = env["next"][state].get(action, [])
    assert trace.bad == ("pit" if "pit" in possible else None)
