"""From a model with signals and a circuit to a verdict that the checker has accepted."""

import json
import time
from dataclasses import replace
from fractions import Fraction
from itertools import chain, cycle

from rncproof import checker
from rncproof.automata.circuits.circuit import Circuit, circuit_document
from rncproof.certificate.contents import Certificate, Conditions
from rncproof.certificate.outcome import Outcome
from rncproof.certificate.refutations import Counterexample
from rncproof.certificate.wires import WireInvariant
from rncproof.certificate.write import format_certificate
from rncproof.errors import InternalError, UndecidedError
from rncproof.exact import quoted
from rncproof.network.evaluate.enclosure import run
from rncproof.network.model import Bits, Model
from rncproof.prover.scheduling.limit import current_deadline
from rncproof.prover.task import Options, Progress
from rncproof.prover.wires.simulation import Simulation
from rncproof.prover.wires.ties import find_ties

_PRECISION = 48
# The checker may round twice as far as Arb did.
_SPARE_BITS = 16
_FIRST_LENGTHS = (8, 16, 32, 64, 128)
_LATER_LENGTHS = (16, 64, 32, 256, 16, 64, 32, 2048)
# `--noise max` bisects among these hundredths.
_MOST_HUNDREDTHS = 100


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
        self._announce = progress or (lambda _: None)
        self._deadline = min(time.monotonic() + options.timeout, current_deadline())
        self._question = checker.Question(
            model=model_source,
            specification=json.dumps(circuit_document(circuit)),
            noise=options.noise,
            float32=options.float32,
            ignore_empty=options.ignore_empty,
        )

    def prove(self) -> Outcome:
        """Proved, or unknown with the reason."""
        if self._model.prefix or self._model.suffix:
            return Outcome("unknown", notes=("Ties are not sought with a prefix or a suffix.",))
        started = time.monotonic()
        outcome = self._tied(self._options.noise)
        if outcome.verdict == "proved" and self._options.largest_noise:
            return self._with_most_noise(outcome, time.monotonic() - started)
        return outcome

    def refute(self, until_deadline: bool) -> Outcome | None:
        """Tries random words without noise: a few short ones, or as many as the time allows."""
        options = self._options
        simulation = Simulation(self._model, self._circuit, options.ignore_empty, options.seed)
        for length in chain(_FIRST_LENGTHS, cycle(_LATER_LENGTHS) if until_deadline else ()):
            if time.monotonic() >= self._deadline:
                break
            self._announce(f"trying words of {length} letters")
            allowed = length if options.max_length is None else min(length, options.max_length)
            if (found := simulation.counterexample(allowed)) is None:
                continue
            word, output = found
            try:
                precision = run(self._model, word).precision + _SPARE_BITS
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
        self._announce("tying units to wires")
        invariant = find_ties(self._model, self._circuit, noise, self._options.float32)
        return self._checked(invariant, noise, _PRECISION)

    def _with_most_noise(self, best: Outcome, seconds_each: float) -> Outcome:
        proved, failed = 0, _MOST_HUNDREDTHS + 1
        while failed - proved > 1:
            if time.monotonic() + 2 * seconds_each > self._deadline:
                return replace(best, notes=("The time ran out, so more noise may be provable.",))
            attempt = (proved + failed) // 2
            outcome = self._tied(Fraction(attempt, 100))
            if outcome.verdict == "proved":
                best, proved = outcome, attempt
            else:
                failed = attempt
        if failed > _MOST_HUNDREDTHS:
            return replace(best, notes=("More noise was not tried.",))
        return replace(best, notes=(f"Noise {failed / 100:g} is not proved.",))

    def _checked(
        self, evidence: WireInvariant | Counterexample, noise: Fraction, precision: int
    ) -> Outcome:
        self._announce("checking the certificate")
        exempt = self._options.ignore_empty and isinstance(evidence, Counterexample)
        text = format_certificate(
            Certificate(
                model=self._model,
                automaton=None,
                circuit=self._circuit,
                conditions=Conditions(noise, self._options.float32, exempt),
                precision=precision,
                coordinates=self._model.coordinates,
                evidence=evidence,
            )
        )
        try:
            theorem = checker.check(text, self._question)
        except checker.CheckError as error:
            if error.rule in ("shape", "binding", "unreadable"):
                raise InternalError(f"the checker rejects our own certificate: {error}") from error
            return Outcome("unknown", notes=(f"The neurons were not tied to the rules: {error}",))
        return Outcome(theorem.verdict, text, theorem)
