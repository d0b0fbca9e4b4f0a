"""Random circuits, networks that may follow them, and section 12's claims by simulation."""

from collections import Counter
from itertools import combinations

from tests.checker.builders import unit
from tests.checker.circuits import all_of, circuit, latch, tie, wire_proof
from tests.soundness.simulation import BLUR, Simulation, fine


def letters_over(signals):
    return [set(c) for size in range(len(signals) + 1) for c in combinations(signals, size)]


def value_of(literal, wires):
    return wires[abs(literal)] == (literal > 0)


def wires_at(specification, held, letter):
    """Each wire's value, and the new wires that are true. `held` has those of the last step."""
    wires, holding = [None, *(signal in letter for signal in specification["signals"])], set()
    for gate in specification["gates"]:
        if "and" in gate:
            wires.append(all(value_of(literal, wires) for literal in gate["and"]))
            continue
        old = len(wires) + 1 in held
        wires += old, value_of(gate["set"], wires) or (value_of(gate["keep"], wires) and old)
        if wires[-1]:
            holding.add(len(wires) - 1)
    return wires, frozenset(holding)


def after(specification, held, letter):
    return wires_at(specification, held, letter)[1]


def label_at(specification, held):
    wires, _ = wires_at(specification, held, ())
    return "".join("01"[value_of(literal, wires)] for literal in specification["outputs"])


def random_circuit(rng, rules):
    signals = rng.sample("abc", rng.choice([1, 2, 2]))
    gates, size, old = [], len(signals), []

    def literals(count, wires=None):
        return [rng.choice([-1, 1]) * rng.choice(wires or range(1, size + 1)) for _ in range(count)]

    while len(old) < 2 or (len(old) < 4 and rng.random() < 0.5):
        if rng.random() < 0.4:
            gates.append(all_of(*literals(rng.randrange(4))))
            size += 1
        else:
            gates.append(latch(*literals(2)))
            old.append(size + 1)
            size += 2
    gates.append(all_of(*literals(2, old)))
    return circuit(signals, gates, literals(rules, [*old, size + 1]))


def random_proof(rng):
    """Each wire has a tanh near ±1. The gain and the ties are chosen so that some just fail."""
    rules = rng.choice([1, 1, 2])
    specification, gain = random_circuit(rng, rules), rng.choice([2, 3, 5])
    inner, noise = rng.choice(["0.7", "0.8", "0.9"]), rng.choice([0, 0, "0.02", "0.08"])
    low, high = ["-1.1", f"-{inner}"], [inner, "1.1"]
    # By wire: the name that shows it, and the factor and offset that take that to ±1.
    shown = {i: (name, 2, -1) for i, name in enumerate(specification["signals"], 1)}
    state, step, ties, roots = {}, [], {}, {i: {i} for i in shown}

    def threshold(name, terms, bias, sign=1):
        weights = Counter()
        for literal, weight in terms:
            source, factor, offset = shown[abs(literal)]
            weights[source] += (signed := weight if literal > 0 else -weight) * factor
            bias += signed * offset
        scaled = {source: sign * gain * w for source, w in weights.items()}
        return unit(name, scaled, "tanh", sign * gain * bias)

    def roots_of(literals):
        return set().union(*(roots[abs(literal)] for literal in literals))

    for gate in specification["gates"]:
        wire, sign = len(shown) + 1, rng.choice([-1, 1])
        if "and" in gate:
            name, operands = f"g{wire}", gate["and"]
            step.append(threshold(name, [(x, 1) for x in operands], 1 - len(operands), sign))
        else:
            shown[wire], roots[wire], state[f"x{wire}"] = (f"x{wire}", sign, 0), {wire}, -sign
            name, operands, wire = f"x{wire}'", [gate["set"], gate["keep"], wire], wire + 1
            step.append(threshold(name, zip(operands, [2, 1, 1], strict=True), 1, sign))
        shown[wire], roots[wire] = (name, sign, 0), roots_of(operands)
        if "set" in gate or rng.random() < 0.6:
            ties[name], roots[wire] = tie(sign * wire, low, high, sorted(roots[wire])), {wire}

    last = specification["gates"][-1]["and"]
    readout = [threshold("last", [(x, 1) for x in last], -1)]
    shown[len(shown)], roots[len(shown)] = ("last", 1, 0), roots_of(last)
    outputs = specification["outputs"]
    for i, literal in enumerate(outputs):
        readout.append(threshold(f"r{i}", [(literal, 1)], 0) | {"activation": "linear"})
    readout.append(unit("zero", {}))
    forms = [{"bits": [f"r{i}" for i in range(rules)]}]
    if rules == 1:
        forms.append({"value": "r0", "thresholds": ["0.5"], "labels": ["0", "1"]})
        forms.append({"argmax": {"0": "zero", "1": "r0"}})
    overs = [sorted(roots[abs(literal)]) for literal in outputs]
    proof = wire_proof(specification, state, step, rng.choice(forms), ties, overs)
    proof["model"]["readout"] = readout
    if rng.random() < 0.2:
        proof["model"]["prefix"] = [[0] * len(specification["signals"])]
    proof["options"] |= {"noise": noise, "float32": rng.random() < 0.4}
    return proof


def assert_follows(proof, rng, visits):
    """Runs every letter from all that the latches can hold, each reached by several words."""
    model = {"inputs": proof["model"]["signals"]} | proof["model"]
    networks = [Simulation(model)]
    if proof["options"]["float32"]:
        networks.append(Simulation(model, rng))
    specification, most = proof["circuit"], fine(proof["options"]["noise"])

    def noise():
        return {x: rng.choice([-most, most]) for x in model["state"]}

    for network in networks:
        runs, seen = [(network.start(noise()), frozenset())], Counter()
        for state, held in runs:
            assert network.label(state, noise()) == label_at(specification, held)
            # Sharper than the label. But a rounded state may lie just outside its tie.
            for x in () if network.shuffler else state:
                entry = proof["invariant"]["ties"][x + "'"]
                is_true = (abs(entry["wire"]) in held) == (entry["wire"] > 0)
                low, high = map(fine, entry["true" if is_true else "false"])
                assert low - BLUR <= state[x] <= high + BLUR
            seen[held] += 1
            for letter in letters_over(model["signals"]) if seen[held] <= visits else ():
                inputs = [network.number(int(signal in letter)) for signal in model["signals"]]
                runs.append(
                    (network.step(state, inputs, noise()), after(specification, held, letter))
                )


def agree(first, second, ignore_empty):
    """Whether two circuits give every word the same label."""
    letters = letters_over(sorted({*first["signals"], *second["signals"]}))
    level = {(frozenset(), frozenset())}
    seen = set() if ignore_empty else set(level)
    while level:
        level = {
            (after(first, p, a), after(second, q, a)) for p, q in level for a in letters
        } - seen
        seen |= level
    return all(label_at(first, p) == label_at(second, q) for p, q in seen)
