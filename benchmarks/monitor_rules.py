"""Seeded random rules, each spelt for rncproof and for Reelay, and random traces."""

import random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Spelt(NamedTuple):
    ours: str
    reelay: str


def signal_names(count: int) -> list[str]:
    return [f"s{i}" for i in range(count)]


def random_rules(seed: int, count: int, signals: int, longest: int = 24) -> list[Spelt]:
    """Each rule says that one formula implies another. `longest` limits the bounds."""
    rng, names = random.Random(seed), signal_names(signals)
    pairs = [[_formula(rng, names, depth, longest) for depth in (1, 2)] for _ in range(count)]
    return [Spelt(f"({a.ours}) -> ({b.ours})", f"({a.reelay}) -> ({b.reelay})") for a, b in pairs]


def rules_file(rules: list[Spelt]) -> str:
    return "".join(f"r{i}: {rule.ours}\n" for i, rule in enumerate(rules))


def random_trace(seed: int, steps: int, signals: int) -> NDArray[np.bool_]:
    """Each signal changes its chance of being on every 40 steps, so long windows fill and empty."""
    rng = np.random.default_rng(seed)
    chances = rng.choice([0.02, 0.2, 0.5, 0.8, 0.98], (steps // 40 + 1, signals))
    trace: NDArray[np.bool_] = rng.random((steps, signals)) < chances.repeat(40, axis=0)[:steps]
    return trace


def _formula(rng: random.Random, names: list[str], depth: int, longest: int) -> Spelt:
    if depth == 0:
        name, negated = rng.choice(names), rng.random() < 0.3
        return Spelt("!" * negated + name, "not " * negated + f"{{{name}}}")
    f = _formula(rng, names, depth - 1, longest)
    g = _formula(rng, names, rng.randrange(depth), longest)
    # Reelay reads an upper bound of 0 as no bound.
    high = rng.randint(1, longest)
    low = rng.choice([0, rng.randint(0, high)])
    ours, theirs = ("", "") if rng.random() < 0.25 else (f"[{low},{high}]", f"[{low}:{high}]")
    return rng.choice(
        [
            Spelt(f"({f.ours}) & ({g.ours})", f"({f.reelay}) and ({g.reelay})"),
            Spelt(f"({f.ours}) | ({g.ours})", f"({f.reelay}) or ({g.reelay})"),
            Spelt(f"Y ({f.ours})", f"pre ({f.reelay})"),
            Spelt(f"O{ours} ({f.ours})", f"once{theirs} ({f.reelay})"),
            Spelt(f"H{ours} ({f.ours})", f"historically{theirs} ({f.reelay})"),
            Spelt(f"({f.ours}) S{ours} ({g.ours})", f"({f.reelay}) since{theirs} ({g.reelay})"),
        ]
    )
