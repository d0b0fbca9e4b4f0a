"""Running a certificate's network by the words of docs/certificate.md, with none of our code."""

import base64
import math
from fractions import Fraction
from itertools import product

import mpmath
import numpy as np

FINE = mpmath.mp.clone()
FINE.prec = 200
# What a simulation cannot tell from a tie, or from the edge of a box.
BLUR = FINE.mpf(2) ** -150


def exact(number):
    return Fraction(str(number))


def fine(number):
    value = exact(number)
    return FINE.mpf(value.numerator) / value.denominator


def single(number):
    return np.float32(float(exact(number)))


def as_list(value):
    return value if isinstance(value, list) else [value]


def tensor(written):
    if isinstance(written, list):
        return written
    ((kind, text),) = written.items()
    return [Fraction(x) for x in np.frombuffer(base64.b64decode(text), kind).tolist()]


def units_of(entry):
    """The units that a layer stands for."""
    if "names" not in entry:
        return [entry]
    names = entry["names"]
    for kind in entry.keys() & {"product", "mix"}:
        return [{"name": name, kind: own} for name, *own in zip(names, *entry[kind], strict=True)]
    matrix, n = entry["weights"], len(entry["sources"])
    if "at" in matrix:
        weights = dict(zip(matrix["at"], tensor(matrix["values"]), strict=True))
    else:
        weights = dict(enumerate(tensor(matrix)))
    return [
        {
            "name": name,
            "activation": entry.get("activation", "linear"),
            "bias": [tensor(summands)[i] for summands in entry.get("bias", [])],
            "weights": {x: weights.get(i * n + j, 0) for j, x in enumerate(entry["sources"])},
        }
        for i, name in enumerate(names)
    ]


def input_box(model, letter):
    return [as_list(x) for x in tensor(model["alphabet"][letter])]


class Simulation:
    """In mpmath or, given a generator for the order of each sum, in float32."""

    def __init__(self, model, shuffler=None):
        self.model, self.shuffler = model, shuffler
        self.number, library = (single, np) if shuffler else (fine, FINE)
        self.activations = {
            "tanh": library.tanh,
            "sigmoid": lambda x: (
                1 / (1 + library.exp(min(-x, self.number(80)) if shuffler else -x))
            ),
            "relu": lambda x: max(x, self.number(0)),
            "linear": lambda x: x,
            "erf": (lambda x: np.float32(math.erf(x))) if shuffler else FINE.erf,
            "exp": library.exp,
            "softplus": lambda x: max(x, self.number(0)) + library.log1p(library.exp(-abs(x))),
            "rsqrt": lambda x: 1 / library.sqrt(x),
            "square": lambda x: x * x,
        }
        self.units = {
            key: [self.read(unit) for entry in model.get(key, []) for unit in units_of(entry)]
            for key in ("step", "readout")
        }

    def read(self, unit):
        if operands := unit.get("product") or unit.get("mix"):
            return unit["name"], None, None, operands
        weights = [(source, self.number(w)) for source, w in unit.get("weights", {}).items()]
        biases = [self.number(b) for b in as_list(unit.get("bias", 0))]
        return unit["name"], self.activations[unit.get("activation", "linear")], biases, weights

    def evaluate(self, key, values):
        for name, activation, biases, weights in self.units[key]:
            if activation is None:
                values[name] = self.gate(*(values[operand] for operand in weights))
                continue
            terms = biases + [w * values[source] for source, w in weights]
            if self.shuffler:
                self.shuffler.shuffle(terms)
            values[name] = activation(sum(terms[1:], terms[0]) if terms else self.number(0))
        return values

    def gate(self, *operands):
        if len(operands) == 2:
            return operands[0] * operands[1]
        z, a, b = operands
        spellings = z * a + (1 - z) * b, z * a + b - z * b, b + z * (a - b), a - (1 - z) * (a - b)
        return self.shuffler.choice(spellings) if self.shuffler else spellings[0]

    def step(self, state, inputs, noise):
        values = self.evaluate("step", state | dict(zip(self.model["inputs"], inputs, strict=True)))
        if self.shuffler:  # The noise is added exactly, and the result is rounded.
            return {x: np.float32(float(values[x + "'"]) + float(noise[x])) for x in state}
        return {x: values[x + "'"] + noise[x] for x in state}

    def through(self, key, state, noise):
        for vector in self.model.get(key, []):
            state = self.step(state, map(self.number, vector), noise)
        return state

    def start(self, noise):
        state = {x: self.number(value) for x, value in self.model["state"].items()}
        return self.through("prefix", state, noise)

    def answers(self, state, noise):
        """The labels that a program could take. None is "no label"."""
        values = self.evaluate("readout", dict(self.through("suffix", state, noise)))
        output = self.model["output"]
        if "argmax" in output:
            best = max(values[name] for name in output["argmax"].values())
            return [x for x, name in output["argmax"].items() if float(best - values[name]) <= BLUR]
        if "bits" in output:
            bits = (float(values[name]) for name in output["bits"])
            choices = ("01" if abs(x) <= BLUR else str(int(x > 0)) for x in bits)
            return ["".join(characters) for characters in product(*choices)]
        gaps = [float(values[output["value"]] - self.number(t)) for t in output["thresholds"]]
        first, last = (sum(gap > blur for gap in gaps) for blur in (BLUR, -BLUR))
        labels = output["labels"][first : last + 1]
        return labels if len(set(labels)) == len(labels) else [*labels, None]

    def label(self, state, noise):
        answers = self.answers(state, noise)
        return answers[0] if len(answers) == 1 else None

    def matches(self, answer, label):
        if "bits" not in self.model["output"] or len(answer) != len(label):
            return answer == label
        return all(wanted in (found, "?") for found, wanted in zip(answer, label, strict=True))

    def allows(self, output, answers):
        labels = as_list(output)
        return output is None or all(any(self.matches(x, y) for y in labels) for x in answers)

    def arrivals(self, machine, q, answers, letter):
        """Where the letter can lead from an arrival at q. Without answers, all cases apply."""
        cases = machine["then"][q] if "then" in machine else None
        sources = {
            s
            for label, states in ([(None, [q])] if cases is None else cases)
            if label is None or answers is None or any(self.matches(x, label) for x in answers)
            for s in states
        }
        return {successor(machine, s, letter) for s in sources} - {None}

    def midpoint(self, letter):
        return [self.number(sum(map(exact, x)) / len(x)) for x in input_box(self.model, letter)]


def successor(automaton, q, letter):
    return automaton["next"][q][automaton["letters"].index(letter)]


def assert_true(certificate, rng, depth, repeats):
    """Simulation finds nothing false in what the certificate states."""
    if certificate["verdict"] == "refuted":
        assert_refutes(certificate)
        return
    assert_proves(certificate, Simulation(certificate["model"]), rng, depth, repeats)
    if certificate["options"]["float32"]:
        assert_proves(certificate, Simulation(certificate["model"], rng), rng, depth, repeats)
    if certificate.get("cascade"):
        assert_cascade(certificate)


def inside(state, coordinates, box):
    pairs = zip(coordinates, box, strict=True)
    return all(low - BLUR <= state[x] <= high + BLUR for x, (low, high) in pairs)


def fine_box(box):
    return [[*map(fine, ends)] for ends in box]


def assert_proves(certificate, network, rng, depth, repeats):
    """All words up to `depth`, and long powers, with inputs and noise at their extremes."""
    automaton, options, names = (certificate[k] for k in ("automaton", "options", "coordinates"))
    boxes = [(box["label"], fine_box(box["bounds"])) for box in certificate["invariant"]["boxes"]]
    letters, most = automaton["letters"], fine(options["noise"])
    corners = {a: [[*map(network.number, x)] for x in input_box(network.model, a)] for a in letters}

    def noise():
        return {x: rng.choice([-most, most]) for x in names}

    def move(letter):
        return letter, [rng.choice(ends) for ends in corners[letter]], noise()

    def arrive(state, arrivals):
        answers = network.answers(state, noise())
        for q in arrivals:
            output = automaton["output"][q]
            assert network.allows(output, answers)
            # A rounded state may lie just outside its box, and a carried one anywhere.
            if output and not network.shuffler and certificate["invariant"]["kind"] == "boxes":
                assert any(label == q and inside(state, names, box) for label, box in boxes)
        return state, arrivals, answers

    def after(state, arrivals, answers, moves):
        for i, (letter, inputs, shift) in enumerate(moves, 1):
            arrivals = {
                t for q in arrivals for t in network.arrivals(automaton, q, answers, letter)
            }
            if not arrivals:
                break
            state = network.step(state, inputs, shift)
            if "then" in automaton or i == len(moves):
                _, _, answers = arrive(state, arrivals)
        return state, arrivals, answers

    start = network.start(noise()), {automaton["initial"]}
    level = [(*start, None) if options["ignore_empty"] else arrive(*start)]
    longest = certificate.get("max_length")
    for _ in range(depth if longest is None else min(depth, longest)):
        level = [after(*run, [move(a)]) for run, a in product(level, letters)]
    if longest is not None:
        return
    for block in [*([a] for a in letters), rng.choices(letters, k=2)]:
        # The same inputs and noise each time round, so that a drift adds up.
        run = after(*rng.choice(level), [*map(move, block)] * (repeats // len(block)))
        after(*run, [move(rng.choice(letters))])


def assert_cascade(certificate):
    """The exact network, left to settle after each letter, goes where the tables say."""
    network, cascade, names = (
        Simulation(certificate["model"]),
        certificate["cascade"],
        certificate["coordinates"],
    )
    idle, still = network.midpoint(certificate["identity"]), dict.fromkeys(names, 0)

    def settled(state, steps, i):
        for _ in range(min(steps, 1000) + 10):
            state = network.step(state, idle, still)
        assert inside(state, names, fine_box(cascade["states"][i]["trap"]))

    settled(network.start(still), cascade["settle"], 0)
    for row in cascade["states"]:
        corner = {x: fine(low) for x, (low, _) in zip(names, row["fixpoint"], strict=True)}
        for letter, j in row["next"].items():
            settled(network.step(corner, network.midpoint(letter), still), row["settle"][letter], j)
            image = successor(certificate["automaton"], row["maps_to"], letter)
            assert cascade["states"][j]["maps_to"] == image


def written_out(word):
    for item in word:
        yield from ([*written_out(item["group"])] if "group" in item else [item]) * item["count"]


def assert_refutes(certificate):
    network, names = Simulation(certificate["model"]), certificate["coordinates"]
    still, labels, words = dict.fromkeys(names, 0), [], []
    for word in certificate["words"]:
        state, items = network.start(still), [*written_out(word)]
        states = [state]
        assert items or not certificate["options"]["ignore_empty"]
        for item in items:
            given, shift = item.get("input"), item.get("noise") or [0] * len(names)
            assert all(abs(exact(x)) <= exact(certificate["options"]["noise"]) for x in shift)
            boxes = input_box(network.model, item["letter"])
            for x, ends in zip(given or [], boxes, strict=False):
                assert exact(ends[0]) <= exact(x) <= exact(ends[-1])
            inputs = map(fine, given) if given else network.midpoint(item["letter"])
            state = network.step(state, inputs, dict(zip(names, map(fine, shift), strict=True)))
            states.append(state)
        labels.append(network.label(state, still))
        words.append([item["letter"] for item in items])
    if len(words) == 2:
        first, second = ([a for a in word if a != certificate["identity"]] for word in words)
        assert first == second and labels[0] != labels[1]
        return
    machine, arrivals = certificate["automaton"], {certificate["automaton"]["initial"]}
    for i, letter in enumerate(words[0]):
        is_judged = "then" in machine and (i > 0 or not certificate["options"]["ignore_empty"])
        answers = network.answers(states[i], still) if is_judged else None
        arrivals = {t for q in arrivals for t in network.arrivals(machine, q, answers, letter)}
    answers = network.answers(state, still)
    assert not all(network.allows(machine["output"][q], answers) for q in arrivals)
