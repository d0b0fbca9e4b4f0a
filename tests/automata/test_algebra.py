import random
import tracemalloc
from dataclasses import replace
from itertools import combinations

import pytest

from rncproof.automata.algebra import (
    align,
    difference,
    identity_letters,
    minimise,
    reachable,
    relettered,
    with_identities,
)
from rncproof.automata.moore import Moore, Vocabulary
from rncproof.errors import InputError

ONCE = Moore(("a", "b"), 0, ((1, 0), (1, 1)), ("0", "1"))
BINARY = {"0", "1"}.__contains__


def chain(size):
    rows = tuple((min(q + 1, size - 1), q) for q in range(size))
    return Moore(("a", "e"), 0, rows, ("0",) * (size - 1) + ("1",))


def test_running():
    assert (ONCE.size, ONCE.step(0, "a"), ONCE.state_after("bb")) == (2, 1, 0)
    assert ONCE.output_on("bab") == "1"
    with pytest.raises(InputError, match="'c' is not a letter"):
        ONCE.output_on("c")


def test_minimise_is_equivalent_minimal_and_canonical():
    rng = random.Random(1)
    for _ in range(400):
        n, letters = rng.randint(1, 14), "abc"[: rng.randint(1, 3)]
        rows = [[rng.randrange(n) for _ in letters] for _ in range(n)]
        outputs = rng.choices(["0", "1", None], [6, 1, 1], k=n)
        machine = Moore(letters, rng.randrange(n), rows, outputs)
        minimal = minimise(machine)
        assert difference(machine, minimal) is None
        assert reachable([minimal.initial], minimal.next.__getitem__) == list(range(minimal.size))
        for p, q in combinations(range(minimal.size), 2):
            assert difference(replace(minimal, initial=p), replace(minimal, initial=q)) is not None
        mirrored = [[n - 1 - target for target in row] for row in reversed(rows)]
        assert minimise(Moore(letters, n - 1 - machine.initial, mirrored, outputs[::-1])) == minimal


def test_a_long_chain_takes_no_quadratic_time():
    assert minimise(chain(20_000)) == chain(20_000)


def test_a_false_identity_is_refused_without_a_word_for_every_state():
    long = chain(10_000)
    tracemalloc.start()
    with pytest.raises(InputError, match='"a" is no identity'):
        with_identities(long, "a", "m")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50_000_000


def test_identity_letters_are_those_of_the_minimal_machine():
    swapping = Moore(("a", "b"), 0, ((2, 1), (2, 0), (2, 2)), ("0", "0", "1"))
    assert identity_letters(swapping) == ("b",)
    assert identity_letters(with_identities(swapping, "e", "m")) == ("b", "e")


def test_difference_is_shortest_whatever_the_order_of_letters():
    assert difference(chain(4), relettered(chain(6), {"e": "e", "a": "a"})) == ("a",) * 3
    assert difference(ONCE, replace(ONCE, output=(None, "1"))) == ()
    with pytest.raises(InputError, match="letters differ"):
        difference(ONCE, chain(2))


def test_align_reorders_and_adds_the_identity():
    expected = Moore(("e", "b", "a"), 0, ((0, 0, 1), (1, 1, 1)), ("0", "1"))
    assert align(ONCE, "eba", BINARY, "e", "s") == expected
    assert align(ONCE, "ab", BINARY, "b", "s") == ONCE


def test_align_ignores_null_and_unreachable_labels():
    machine = Moore(("a",), 0, ((0,), (1,)), (None, "x"))
    assert align(machine, "a", BINARY, (), "s").output == (None,)


def test_align_respells_sets_only_when_that_is_unambiguous():
    sets = replace(ONCE, letters=("{q, p}", "{ }"))
    assert align(sets, ["{p,q}", "{}"], BINARY, ["{}"], "s") == replace(
        ONCE, letters=("{p,q}", "{}")
    )
    with pytest.raises(InputError, match="do not match"):
        align(replace(ONCE, letters=("{q, p}", "{p, q}")), ["{p,q}", "{q,p}"], BINARY, (), "s")


@pytest.mark.parametrize(
    ("letters", "labels", "identity", "message"),
    [
        ("ac", "01", (), 'only the specification has "b"; only the model has "c"'),
        ("abe", "01", (), 'only the model has "e".*--identity'),
        ("ab", "0", (), 'specification has "0", "1", and the model lacks "1"'),
        ("ab", "01", "e", 'identity "e" is not a letter of the model'),
        ("ab", "01", "a", '"a" is no identity.*the empty word and on "a"'),
    ],
)
def test_align_mismatches(letters, labels, identity, message):
    with pytest.raises(InputError, match=f"^spec.dot: .*{message}"):
        align(ONCE, letters, labels.__contains__, identity, "spec.dot")


def test_a_label_of_many_bits_does_not_allow_all():
    vocabulary = Vocabulary(("a",), (), bits=2000)
    assert not vocabulary.allows_all("0" * 2000)
    assert vocabulary.allows_all(("0" + "?" * 1999, "1" + "?" * 1999))
