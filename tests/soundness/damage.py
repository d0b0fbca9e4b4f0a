"""Small random changes to a JSON document."""

import copy
from fractions import Fraction

ODD_VALUES = [
    *(None, True, False, -1, 0, 1, 2, 3, 0.5, 1e300, 1e-300, 2**126, 10**7 + 1, 8193),
    *("", "x", "x'", "0", "1/3", "-0", "1/0", "1e2000", "1e-2000", "1e2001", "١", "\ud800", " 1"),
    *("tanh", "sigmoid", "relu", "linear", "proved", "refuted", [], [[]], [0, 1], {}),
    *({"bits": ["x"]}, {"argmax": {"0": "x", "1": "x"}}, {"group": [], "count": 1}),
    *({key: 0, "at": "0.9", "low": 0, "high": 0} for key in ("cut", "split", "split_input")),
    {"slice": 0, "symbol": 0, "at": "0.9", "low": 0, "high": 0},
    *("open", "carried", [0, 0, 0], {"name": "x'", "product": ["x", "u"]}),
    *("erf", "exp", "softplus", "rsqrt", "square", "?", ["0", "1"], {"then": [[0, None]]}),
]
KEYS = ["prefix", "suffix", "readout", "assumptions", "bias", "output", "input", "noise", ""]
KEYS += ["product", "mix", "max_length", "then", "names", "empty_word"]


def places(node):
    """Each container below `node`, with each of its keys."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def nearby(value, rng):
    """Another value of the same kind, or `value` itself if it is no number or Boolean."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int) and rng.random() < 0.6:
        return value + rng.choice([-1, 1])
    # The bound on the exponent is what keeps `Fraction` from writing out 1e999999999.
    if isinstance(value, dict | list | None) or len(str(value).lower().partition("e")[2]) > 4:
        return value
    try:
        number = Fraction(str(value))
    except (ValueError, ZeroDivisionError):
        return value
    step = Fraction(rng.choice([-1, 1]), 2 ** rng.choice([0, 1, 2, 4, 8, 20, 64]))
    return str(rng.choice([-number, number + step, number + 4 * step, number * (1 + step)]))


def damage(document, rng):
    """A copy with one value moved a little, replaced, removed, repeated or added."""
    document = copy.deepcopy(document)
    if not (found := list(places(document))):
        return document
    (node, key), (other, other_key) = rng.choice(found), rng.choice(found)
    value = copy.deepcopy(rng.choice([other[other_key], rng.choice(ODD_VALUES)]))
    match rng.choice(["move", "move", "move", "replace", "replace", "remove", "add"]):
        case "move" if (moved := nearby(node[key], rng)) is not node[key]:
            node[key] = moved
        case "remove":
            del node[key]
        case "add" if isinstance(node, list):
            node.insert(key, copy.deepcopy(rng.choice(node)))
        case "add":
            node[rng.choice([*KEYS, str(other_key)])] = value
        case _:
            node[key] = value
    return document
