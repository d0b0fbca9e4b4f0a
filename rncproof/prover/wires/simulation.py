"""Looks for a word on which a network and a circuit disagree, by running both on random words."""

import numpy as np

from rncproof.automata.circuits.circuit import Circuit
from rncproof.network.arrays import Floats, Mask, to_float
from rncproof.network.evaluate.sparse import SparseNetwork
from rncproof.network.model import Argmax, Bits, Model
from rncproof.network.signals import letter_of
from rncproof.words import Power, Word, compress

_RUNS = 64
# Rules often need a signal to stay on or off for long, so each has a bias of its own.
_CHANCES = (0.0, 0.02, 0.1, 0.5, 0.5, 0.9, 0.98, 1.0)
_MOST_SPELLS = 4


class Simulation:
    """Words are arrays of (step, signal, run)."""

    def __init__(self, model: Model, circuit: Circuit, ignore_empty: bool, seed: int) -> None:
        self._model, self._circuit, self._ignore_empty = model, circuit, ignore_empty
        self._network, self._random = SparseNetwork(model), np.random.default_rng(seed)

    def counterexample(self, length: int) -> tuple[Word, int] | None:
        """A word of at most this length, and an output that is wrong after it."""
        words = self._random_words(length)
        if (found := self._first_fault(words)) is None:
            return None
        end, run, output = found
        word = words[:end, :, run]
        # Shorter and plainer: only the signals that the output reads, and only the word's end.
        cone = self._circuit.cone([self._circuit.outputs[output]])
        plain = word & [wire in cone for wire in range(1, word.shape[1] + 1)]
        kept = sorted({*range(min(end, _RUNS // 2)), *np.linspace(0, end, _RUNS // 2, dtype=int)})
        variants = [np.roll(whole, size, axis=0) for whole in (plain, word) for size in kept]
        words = np.stack(variants, axis=2)
        end, run, output = self._first_fault(words) or (end, len(variants) - 1, output)
        signals = np.array(self._circuit.signals, object)
        return compress([Power(letter_of(signals[on])) for on in words[:end, :, run]]), output

    def _random_words(self, length: int) -> Mask:
        spells, width = self._random.integers(1, _MOST_SPELLS + 1), len(self._circuit.signals)
        chances = self._random.choice(_CHANCES, (spells, width, _RUNS))
        by_step = chances[np.arange(length) * spells // max(length, 1)]
        words: Mask = self._random.random(by_step.shape) < by_step
        return words

    def _first_fault(self, words: Mask) -> tuple[int, int, int] | None:
        """The length of the shortest prefix with a wrong label, its run, and the wrong output."""
        runs, circuit = words.shape[2], self._circuit
        state, held = self._network.start(runs), circuit.start
        for end in range(len(words) + 1):
            with np.errstate(all="ignore"):
                if end:
                    state = self._network.step(state, words[end - 1].astype(float))
                    held = circuit.step(held, list(map(_packed, words[end - 1])))
                wrong = self._wrong(
                    self._network.values(state), _unpacked(circuit.read(held), runs)
                )
            if wrong.any() and (end or not self._ignore_empty):
                run, output = np.argwhere(wrong.T)[0].tolist()
                return end, run, output
        return None

    def _wrong(self, values: Floats, wanted: Mask) -> Mask:
        """For each output and run. A label that is no string of bits blames the first output."""
        output = self._model.output
        if isinstance(output, Bits):
            return np.where(wanted, values <= 0, values >= 0)
        if isinstance(output, Argmax):
            labels = np.array(list(output.units), object)[values.argmax(0)]
        else:
            cuts = list(map(to_float, output.thresholds))
            labels = np.array(output.labels, object)[np.searchsorted(cuts, values[0])]
        expected = ["".join("01"[bit] for bit in bits) for bits in wanted.T.tolist()]
        return np.array([labels != np.array(expected, object)])


def _packed(runs: Mask) -> int:
    return int.from_bytes(np.packbits(runs, bitorder="little").tobytes(), "little")


def _unpacked(values: list[int], runs: int) -> Mask:
    size, every = (runs + 7) // 8, (1 << runs) - 1
    data = b"".join((value & every).to_bytes(size, "little") for value in values)
    table = np.frombuffer(data, np.uint8).reshape(len(values), size)
    return np.unpackbits(table, axis=1, count=runs, bitorder="little").astype(bool)
