"""Random networks, environments and formulas, and an exhaustive search that decides them.

The search follows the definitions in `docs/requirements.md`, and uses none of the package.
"""

import math
from dataclasses import dataclass

LETTERS = ("a", "b")
LABELS = ("x", "y", "z")


@dataclass
class Table:
    """A finite-state network: one ReLU for each state, and one or two largest logits in each."""

    next: list
    answers: list
    start = 0

    @classmethod
    def random(cls, rng):
        size = rng.randint(1, 3)
        rows = [[rng.randrange(size) for _ in LETTERS] for _ in range(size)]
        return cls(rows, [rng.sample(LABELS, 1 + (rng.random() < 0.15)) for _ in rows])

    def step(self, state, letter):
        return self.next[state][LETTERS.index(letter)]

    def labels(self, state):
        return self.answers[state]

    def model(self):
        states = range(len(self.next))
        step = [
            {
                "name": f"{q}{a}",
                "activation": "relu",
                "bias": "-1.25",
                "weights": {f"s{q}": 1, a: 1},
            }
            for q in states
            for a in LETTERS
        ]
        for target in states:
            arcs = {f"{q}{a}": 8 for q in states for a in LETTERS if self.step(q, a) == target}
            step.append({"name": f"s{target}'", "activation": "tanh", "weights": arcs})
        heads = {x: {f"s{q}": 1 for q in states if x in self.answers[q]} for x in LABELS}
        return _model({f"s{q}": int(q == 0) for q in states}, step, heads)


@dataclass
class Elman:
    """Two tanh neurons with random weights, which have infinitely many states."""

    rows: list
    heads: dict
    start = (0.0, 0.0)

    @classmethod
    def random(cls, rng):
        def weights(count, scale):
            return [round(rng.uniform(-scale, scale), 3) for _ in range(count)]

        return cls(
            [weights(2, 1.2) + weights(2, 2) for _ in "01"], {x: weights(2, 1) for x in LABELS}
        )

    def step(self, state, letter):
        values = (*state, *(letter == a for a in LETTERS))
        return tuple(math.tanh(_dot(row, values)) for row in self.rows)

    def labels(self, state):
        return [max(LABELS, key=lambda label: _dot(self.heads[label], state))]

    def model(self):
        def named(row):
            return dict(zip(("s0", "s1", *LETTERS), map(str, row), strict=False))

        step = [
            {"name": f"s{i}'", "activation": "tanh", "weights": named(row)}
            for i, row in enumerate(self.rows)
        ]
        return _model({"s0": 0, "s1": 0}, step, {x: named(row) for x, row in self.heads.items()})


def _dot(weights, values):
    return sum(weight * value for weight, value in zip(weights, values, strict=True))


def _model(state, step, heads):
    return {
        "format": "rncproof-model/1",
        "inputs": list(LETTERS),
        "alphabet": {a: [int(a == b) for b in LETTERS] for a in LETTERS},
        "state": state,
        "step": step,
        "readout": [{"name": label, "weights": weights} for label, weights in heads.items()],
        "output": {"argmax": {label: label for label in heads}},
    }


def random_environment(rng):
    states = [f"e{i}" for i in range(rng.randint(1, 4))]

    def targets():
        return rng.choices(
            [*states, "pit", "goal"], [8] * len(states) + [2, 1], k=rng.randint(1, 2)
        )

    return {
        "format": "rncproof-environment/1",
        "initial": rng.choices(states, k=2),
        "bad": ["pit"],
        "observation": {state: rng.choice(LETTERS) for state in states},
        "next": {state: {x: targets() for x in LABELS if rng.random() < 0.95} for state in states},
    }


def random_formula(rng, depth, leaves):
    if depth == 0:
        return rng.choice(leaves)
    operator = rng.choice(["!", "Y", "O", "H", "&", "|", "|", "->", "->", "S"])
    count = 1 if operator in "!YOH" else 2
    return (operator, *(random_formula(rng, rng.randrange(depth), leaves) for _ in range(count)))


def text(formula):
    if isinstance(formula, str):
        return formula
    operator, *operands = formula
    parts = [f"({text(operand)})" for operand in operands]
    return f" {operator} ".join(parts) if len(parts) == 2 else operator + parts[0]


def _true_parts(formula, atoms, before):
    """The subformulas that hold now. Those in `before` held one letter ago, if there was one."""
    if isinstance(formula, str):
        return frozenset({formula} & atoms)
    operator, *operands = formula
    true = frozenset().union(*(_true_parts(operand, atoms, before) for operand in operands))
    f, g = operands[0] in true, operands[-1] in true
    held = before is not None and formula in before
    holds = {
        "!": not f,
        "&": f and g,
        "|": f or g,
        "->": not f or g,
        "Y": before is not None and operands[0] in before,
        "O": f or held,
        "H": f and (before is None or held),
        "S": g or (f and held),
    }[operator]
    return true | {formula} if holds else true


@dataclass
class World:
    """Any of the parts may be None. `spec` is the document of an automaton over `LETTERS`."""

    spec: dict | None
    assume: tuple | None
    require: tuple | str | None
    env: dict | None

    @classmethod
    def random(cls, rng):
        env = random_environment(rng) if rng.random() < 0.6 else None
        spec = assume = require = None
        if rng.random() < 0.25:
            outputs = [rng.choice([None, None, "x", ["x", "y"], ["y", "z"]]) for _ in range(3)]
            rows = [[rng.randrange(3) for _ in LETTERS] for _ in outputs]
            spec = {"format": "rncproof-automaton/2", "letters": list(LETTERS), "initial": 0}
            spec |= {"next": rows, "output": outputs}
        if rng.random() < 0.4:
            assume = random_formula(rng, 2, LETTERS)
            assume = ("H", assume) if env else assume
        if rng.random() < 0.5 or not (env or spec):
            leaves = (*LETTERS, "says(x)", "says(y)", "says(z)")
            require = ("->", *(random_formula(rng, depth, leaves) for depth in (2, 1)))
        return cls(spec, assume, require, env)

    def shortest_failure(self, network, most=None, word=None):
        """The length of the shortest run that fails; along `word` alone, if that is given."""
        initial = self.env["initial"] if self.env else [None]
        level = {(network.start, state, 0, None, None) for state in initial}
        seen, length = set(), 0
        while level and length != most:
            following = set()
            for position in level:
                following.update(self._moves(network, *position, word and word[length]))
            length += 1
            if "failed" in following:
                return length
            level = following if word else following - seen
            seen |= following
        return None

    def _moves(self, network, hidden, state, q, assumed, required, only):
        letters = LETTERS if self.env is None else [self.env["observation"].get(state)]
        for letter in [x for x in letters if x is not None and only in (None, x)]:
            after = network.step(hidden, letter)
            target = self.spec["next"][q][LETTERS.index(letter)] if self.spec else 0
            assumed_now = self.assume and _true_parts(self.assume, {letter}, assumed)
            counts = self.assume is None or self.assume in assumed_now
            for label in network.labels(after):
                atoms = {letter, f"says({label})"}
                required_now = self.require and _true_parts(self.require, atoms, required)
                successors = self.env["next"][state].get(label, ["pit"]) if self.env else [None]
                allowed = self.spec["output"][target] if self.spec else None
                fails = (
                    "pit" in successors
                    or (allowed is not None and label not in allowed)
                    or (self.require is not None and self.require not in required_now)
                )
                if fails and counts:
                    yield "failed"
                elif counts or self.env is None:
                    yield from ((after, e, target, assumed_now, required_now) for e in successors)
