"""From a model with signals and a circuit to a verdict that the checker has accepted."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain, cycle

import numpy as np

from rncproof import checker
from rncproof.automata.circuit import Circuit, circuit_document
from rncproof.certificate.evidence import Counterexample, WireInvariant
from rncproof.certificate.outcome import Outcome
from rncproof.errors import UndecidedError
from rncproof.exact import quoted
from rncproof.network.arrays import Floats, Mask, to_float
from rncproof.network.domains.floats import POINTS
from rncproof.network.margins import Labeller
from rncproof.network.model import Bits, Model, Vector
from rncproof.network.program import interpret
from rncproof.network.runs import run
from rncproof.network.signals import letter_of
from rncproof.prover.certify import Certifier, largest_noise, unconfirmed
from rncproof.prover.counterexamples.witness import SPARE_BITS
from rncproof.prover.options import Options, Progress
from rncproof.prover.scheduling.schedule import Clock, OutOfTimeError
from rncproof.prover.signals.ties import find_ties
from rncproof.words import Power, Word, compress

_PRECISION = 48
_FIRST_LENGTHS = (8, 16, 32, 64, 128)
_LATER_LENGTHS = (16, 64, 32, 256, 16, 64, 32, 2048)
_RUNS = 64
# Rules often need a signal to stay on or off for long, so each has a bias of its own.
_CHANCES = (0.0, 0.02, 0.1, 0.5, 0.5, 0.9, 0.98, 1.0)
_MOST_SPELLS = 4


class CircuitProver:
    """`model_source` is the model's JSON. The circuit has the model's signals."""

    def __init__(
        self,
        model: Model,
        model_source: str | bytes,
        circuit: Circuit,
        options: Options,
        progress: Progress | None,
    ) -> None:
        self._model, self._circuit, self._options = model, circuit, options
        self._clock = Clock(options.timeout, progress)
        document = circuit_document(circuit)
        self._certifier = Certifier(model, model_source, document, options, self._clock)

    def prove(self) -> Outcome:
        """Proved, or unknown with the reason."""
        if self._model.prefix or self._model.suffix:
            return Outcome("unknown", notes=("Ties are not sought with a prefix or a suffix.",))
        outcome = self._tied(self._options.noise)
        if outcome.verdict != "proved" or not self._options.largest_noise:
            return outcome

        def attempt(noise: Fraction) -> Outcome | str:
            self._clock.tick()
            return tied if (tied := self._tied(noise)).verdict == "proved" else "not proved"

        outcome, note = largest_noise(outcome, attempt)
        return replace(outcome, notes=(note,))

    def refute(self, until_deadline: bool) -> Outcome | None:
        """Tries random words without noise: a few short ones, or as many as the time allows."""
        options = self._options
        simulation = Simulation(self._model, self._circuit, options.ignore_empty, options.seed)
        with suppress(OutOfTimeError):
            for length in chain(_FIRST_LENGTHS, cycle(_LATER_LENGTHS) if until_deadline else ()):
                self._clock.tick()
                self._clock.announce(f"trying words of {length} letters")
                allowed = length if options.max_length is None else min(length, options.max_length)
                if (found := simulation.counterexample(allowed)) is None:
                    continue
                word, output = found
                try:
                    precision = run(self._model, word).precision + SPARE_BITS
                except UndecidedError:
                    continue
                outcome = self._checked(Counterexample(word), options.noise, precision)
                if outcome.verdict == "refuted":
                    return replace(outcome, words=(word,), notes=self._blame(output))
        return None

    def _blame(self, output: int) -> tuple[str, ...]:
        names = self._circuit.names
        if names is None or not isinstance(self._model.output, Bits):
            return ()
        return (f"The network is wrong about the rule {quoted(names[output])}.",)

    def _tied(self, noise: Fraction) -> Outcome:
        self._clock.announce("tying units to wires")
        invariant = find_ties(self._model, self._circuit, noise, self._options.float32)
        return self._checked(invariant, noise, _PRECISION)

    def _checked(
        self, evidence: WireInvariant | Counterexample, noise: Fraction, precision: int
    ) -> Outcome:
        # Ties hold at the start too, which only a network with no output there cannot claim.
        is_refutation = isinstance(evidence, Counterexample)
        exempt = not self._model.empty_word or (is_refutation and self._options.ignore_empty)
        certificate = self._certifier.certificate(None, noise, precision, evidence)
        conditions = replace(certificate.conditions, ignore_empty=exempt)
        try:
            return self._certifier.checked(
                replace(certificate, circuit=self._circuit, conditions=conditions)
            )
        except checker.CheckError as error:
            note = unconfirmed(error, "The neurons were not tied to the rules")
            return Outcome("unknown", notes=(note,))


class Simulation:
    """Words are arrays of (step, signal, run)."""

    def __init__(self, model: Model, circuit: Circuit, ignore_empty: bool, seed: int) -> None:
        self._model, self._circuit, self._ignore_empty = model, circuit, ignore_empty
        self._random = np.random.default_rng(seed)
        self._labeller = None if isinstance(model.output, Bits) else Labeller(model)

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
        runs, model, circuit = words.shape[2], self._model, self._circuit
        start = [to_float(model.state[name]) for name in model.coordinates]
        state, held = self._after(np.tile(start, (runs, 1)), model.prefix), circuit.start
        for end in range(len(words) + 1):
            with np.errstate(all="ignore"):
                if end:
                    state = interpret(model.step_program, POINTS, state, words[end - 1].T * 1.0)
                    held = circuit.step(held, list(map(_packed, words[end - 1])))
                wrong = self._wrong(state, _unpacked(circuit.read(held), runs))
            if wrong.any() and (end or not self._ignore_empty):
                run, output = np.argwhere(wrong.T)[0].tolist()
                return end, run, output
        return None

    def _after(self, state: Floats, vectors: Sequence[Vector]) -> Floats:
        for vector in vectors:
            inputs = np.tile(list(map(to_float, vector)), (len(state), 1))
            state = interpret(self._model.step_program, POINTS, state, inputs)
        return state

    def _wrong(self, state: Floats, wanted: Mask) -> Mask:
        """For each output and run. A label that is no string of bits blames the first output."""
        if self._labeller is None:
            state = self._after(state, self._model.suffix)
            values = interpret(self._model.readout_program, POINTS, state, state[:, :0]).T
            return np.where(wanted, values <= 0, values >= 0)
        labels = np.array(self._labeller(state), object)
        expected = ["".join("01"[bit] for bit in bits) for bits in wanted.T.tolist()]
        return np.array([labels != np.array(expected, object)])


def _packed(runs: Mask) -> int:
    return int.from_bytes(np.packbits(runs, bitorder="little").tobytes(), "little")


def _unpacked(values: list[int], runs: int) -> Mask:
    size, every = (runs + 7) // 8, (1 << runs) - 1
    data = b"".join((value & every).to_bytes(size, "little") for value in values)
    table = np.frombuffer(data, np.uint8).reshape(len(values), size)
    return np.unpackbits(table, axis=1, count=runs, bitorder="little").astype(bool)
