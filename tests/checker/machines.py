"""Small certificates with sets of labels, and with machines."""

from tests.checker.builders import DROP, HALVER, LATCH, LETTERS, VERSION_3, edit, unit, word


def machine(rows, output, then, initial=0, letters=LETTERS):
    keys = {"letters": letters, "initial": initial, "next": rows, "output": output, "then": then}
    return {"format": "rncproof-machine/1", **keys}


def refuted(proof, *powers):
    return edit(proof, {"verdict": "refuted", "invariant": DROP, "words": [word(*powers)]})


# x lies in [1, 2], across the threshold 3/2.
BANDS = edit(
    HALVER,
    VERSION_3
    | {
        "model.output": {"value": "x", "thresholds": [0, "3/2", 3], "labels": [*"abcd"]},
        "automaton.format": "rncproof-automaton/2",
        "automaton.output": [["b", "c"]],
    },
)
# b and c may each lead, and a lies below b alone.
RIVALS = edit(
    BANDS,
    {
        "model.readout": [
            unit("p", {"x": 4}, bias=-7),
            unit("q", {"x": 4}, bias=-6),
            unit("r", {"x": -4}, bias=7),
        ],
        "model.output": {"argmax": {"a": "p", "b": "q", "c": "r"}},
    },
)
# The first bit is 1, the second is either, and the third is 0.
BITS = edit(
    BANDS,
    {
        "model.readout": [unit("y", {"x": 2}, bias=-3), unit("z", {"x": -1})],
        "model.output": {"bits": ["x", "y", "z"]},
        "automaton.output": ["1?0"],
    },
)

# After `reset` from state 1 nothing is asked any more.
ENDING = edit(
    LATCH,
    VERSION_3
    | {
        "automaton.next": [[0, 1, 0], [1, 1, 2], [2, 2, 2]],
        "automaton.output": ["0", "1", None],
        "invariant.boxes.1.next.2": None,
    },
)

# A thermostat. On the label 0 the next letter is `set`, and on 1 it is `reset`. State 0 reads the
# label and offers nothing. The states 1 and 2 offer those letters, 3 and 4 ask for their effect.
NOTHING = [None] * 3
CASES = [["0", [1]], ["1", [2]]]
THERMOSTAT = edit(
    LATCH,
    VERSION_3
    | {
        "automaton": machine(
            [NOTHING, [None, 3, None], [None, None, 4], NOTHING, NOTHING],
            [None, None, None, "1", "0"],
            [CASES, None, None, CASES, CASES],
        ),
        "invariant": {
            "kind": "carried",
            "start": {"then": [[1, 0]]},
            "boxes": [
                {
                    "label": 1,
                    "bounds": [["-1.1", "-0.8"]],
                    "next": [None, {"then": [[2, 1]]}, None],
                },
                {"label": 2, "bounds": [["0.8", "1.1"]], "next": [None, None, {"then": [[1, 0]]}]},
            ],
        },
    },
)
# Its `reset` is too weak.
STUCK = refuted(edit(THERMOSTAT, {"model.alphabet.reset": [-1]}), ("set", 1), ("reset", 1))
