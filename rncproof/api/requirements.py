"""All that a user asks of a network, as one machine: for the prover, and for the checker."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rncproof import checker
from rncproof.api.check import certified_vocabulary
from rncproof.api.specifications import (
    Formula,
    Rules,
    Specification,
    SpecificationSource,
    Written,
    naming_advice,
    read_specification,
    specification_name,
    specification_over,
)
from rncproof.automata.algebra import listing, minimise, with_identities
from rncproof.automata.documents import automaton_document
from rncproof.automata.environment import Environment, Prism, environment_from_document
from rncproof.automata.files import commented_json, text_unless_network
from rncproof.automata.letters import UnknownLettersError
from rncproof.automata.machine import Machine
from rncproof.automata.moore import Allowed, Moore, Vocabulary
from rncproof.automata.tables import product
from rncproof.automata.traces import ErrorTrace, failing_trace
from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.files import FilePath, is_path
from rncproof.words import Word, length, steps

# Formulas and networks are imported on use, so that `check` starts quickly.
if TYPE_CHECKING:
    from rncproof.automata.formula import Term
    from rncproof.network.model import Model

MAX_TRACE = 200_000
# Floats show an exact tie to within this.
_TIE = 1e-12
PRISM_SUFFIXES = (".prism", ".pomdp", ".nm", ".pm")

AssumeSource = SpecificationSource | Sequence[SpecificationSource] | None
RequireSource = str | Formula | Sequence[str | Formula] | None
EnvironmentSource = FilePath | Environment | Mapping[str, Any]


class Posed(NamedTuple):
    """`machine` is None where it is to be extracted."""

    machine: Moore | Machine | None
    assumption: Moore | None


@dataclass(frozen=True)
class Requirements:
    """The keywords of `certify` and `check`. Each file is read once, when it is first needed."""

    spec: SpecificationSource | None = None
    assume: AssumeSource = None
    require: RequireSource = None
    env: EnvironmentSource | None = None
    # Many certificates are often checked against one specification.
    _built: dict[object, Posed] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.extracts and self.require is not None:
            raise InputError("require: the list is empty, so nothing is asked")

    @property
    def files(self) -> list[str]:
        sources = (self.spec, self.env, *_several(self.assume))
        paths = [os.fspath(source) for source in sources if is_path(source)]
        return [path.rpartition(":")[0] if ".py:" in path else path for path in paths]

    @property
    def extracts(self) -> bool:
        return self.spec is None and not self._reads_labels

    @property
    def is_plain(self) -> bool:
        return self.spec is not None and not self._reads_labels and not _several(self.assume)

    @cached_property
    def specification(self) -> "Specification | None":
        return None if self.spec is None else read_specification(self.spec)

    @cached_property
    def environment(self) -> Environment | None:
        return None if self.env is None else read_environment(self.env)

    @cached_property
    def question(self) -> dict[str, str]:
        """How the machine was asked for, in phrases for the verdict. They name no folder."""
        phrases = {
            "assume": ", and ".join(_phrase(*assumption) for assumption in self._assumptions),
            "require": ", and ".join(self._formulas),
            "env": self.environment and _described(self.environment),
        }
        return {key: " ".join(phrase.split()) for key, phrase in phrases.items() if phrase}

    def read(self) -> "Requirements":
        """Read all files now, so that a pickled copy needs none."""
        _ = self.specification, self.question
        return self

    def require_rule_order(self, outputs: Sequence[str]) -> None:
        """The checker compares bits by their places, but a monitor's user reads them by name."""
        if not isinstance(rules := self.specification, Rules):
            return
        from rncproof.network.signals import rule_names

        places = {name: place for place, name in enumerate(rule_names(outputs) or (), start=1)}
        for place, rule in enumerate(rules.tree, start=1):
            if (own := places.get(rule.name, place)) != place:
                raise UnknownLettersError(
                    f"{rules.name}: {quoted(rule.name)} is rule {place} of the file, "
                    f"but rule {own} of the model"
                )

    def for_model(self, model: "Model", identities: Sequence[str], ignore_empty: bool) -> Posed:
        """Refuses a name that the model lacks, and a claim that would be true of any network."""
        try:
            return self._over(vocabulary_of(model), identities, ignore_empty)
        except UnknownLettersError as error:
            advice = naming_advice(model) if error.names else ""
            raise UnknownLettersError(f"{error}{advice}", error.names) from None

    def for_checker(
        self,
        identities: tuple[str, ...],
        ignore_empty: bool,
        outputs: Sequence[str] | None,
        claim: checker.Claim,
    ) -> str | None:
        """The JSON to bind a certificate's claim to, over its letters and labels.

        `outputs` are the names of the user's model's, if that is given.
        """
        if self.specification is None and not self.question:
            return None
        read = self.specification
        try:
            self.require_rule_order(outputs or claim.output_names)
            as_circuit = claim.has_circuit and self.is_plain and not identities
            # Their automaton may be far too large.
            if as_circuit and isinstance(read, Formula | Rules) and read.letters is None:
                from rncproof.api.monitors import circuit_of
                from rncproof.automata.circuit import circuit_document

                return json.dumps(circuit_document(circuit_of(read, claim.signals)))
            key = certified_vocabulary(claim), identities, ignore_empty
            posed = self._built[key] = self._built.get(key) or self._over(*key)
        except UnknownLettersError as error:
            # The certificate is about something else, so it is at fault and the user is not.
            raise checker.Rejected("binding", str(error)) from None
        machine = posed.machine
        if machine is None and posed.assumption is not None:
            machine = _extracted(claim, posed.assumption, identities, ignore_empty)
        return None if machine is None else json.dumps(automaton_document(machine))

    @property
    def _reads_labels(self) -> bool:
        return bool(_several(self.require)) or self.env is not None

    @cached_property
    def _assumptions(self) -> list[tuple[Specification, str]]:
        return [
            (read_specification(source, "--assume-"), specification_name(source, "assumption"))
            for source in _several(self.assume)
        ]

    @cached_property
    def _formulas(self) -> list[str]:
        texts = [x.text if isinstance(x, Formula) else x for x in _several(self.require)]
        for text in texts:
            if not isinstance(text, str) or not text.strip():
                raise InputError(f"--require: expected the text of a formula, not {text!r}")
        return texts

    def _over(self, vocabulary: Vocabulary, identities: Sequence[str], ignore_empty: bool) -> Posed:
        assumption = self._assumption_over(vocabulary, identities, ignore_empty)
        spec = None
        if (read := self.specification) is not None:
            name = specification_name(self.spec)
            spec = specification_over(
                vocabulary.letters, read, identities, name, vocabulary.has_label
            )
            # From here on, only None asks nothing.
            outputs = tuple(None if vocabulary.allows_all(x) else x for x in spec.output)
            if outputs != spec.output:
                spec = minimise(replace(spec, output=outputs))
            if not _can_fail(spec, ignore_empty):
                raise InputError(f"{name}: it asks nothing: it allows any label on every word")
        machine: Moore | Machine | None = spec
        if self._reads_labels:
            if identities:
                raise InputError("--identity cannot go with --require or --env")
            machine = self._combined(vocabulary, spec, assumption)
        elif spec is not None and assumption is not None:
            machine = product(spec, assumption, lambda x, y: x if y == "1" else None)
        if machine is not None:
            self._refuse_empty(machine, ignore_empty)
        return Posed(machine, assumption)

    def _assumption_over(
        self, vocabulary: Vocabulary, identities: Sequence[str], ignore_empty: bool
    ) -> Moore | None:
        """The minimal acceptor of the words that all assumptions admit."""
        admitted = None
        for read, name in self._assumptions:
            machine = specification_over(vocabulary.letters, read, identities, name)
            if isinstance(read, Rules):
                all_hold = (str(int("0" not in str(bits))) for bits in machine.output)
                machine = replace(machine, output=tuple(all_hold))
            if not machine.is_acceptor:
                raise InputError(f'{name}: an assumption has only the outputs "0" and "1"')
            admitted = product(machine, admitted or machine, lambda x, y: x if y == "1" else "0")
        if admitted is None:
            return None
        after_a_letter = {admitted.output[q] for row in admitted.next for q in row}
        only_empty = admitted.output[admitted.initial] == "1"
        if "1" not in after_a_letter and (ignore_empty or self._reads_labels or not only_empty):
            but = " but the empty one" if only_empty else ""
            raise InputError(f"the assumption admits no word{but}: {self.question['assume']}")
        return admitted

    def _combined(
        self, vocabulary: Vocabulary, specification: Moore | None, assumption: Moore | None
    ) -> Moore | Machine:
        from rncproof.automata.formula import Operator, joined, names_in, parse_formula
        from rncproof.automata.requirements import combined

        formulas: list[Term] = []
        for text in self._formulas:
            formulas.append(parse_formula(text, "--require"))
            if self.env is None and not names_in(formulas[-1:], Operator.SAYS):
                raise InputError(
                    f"--require: no label could break {text}, since it has no says(LABEL); "
                    "to compare the label with a formula, use --formula"
                )
            alone = combined(vocabulary, None, assumption, formulas[-1], None)
            if not _can_fail(alone, ignore_empty=True):
                raise InputError(f"--require: no label could break {text}{self._assuming}")
        requirement = joined(Operator.AND, formulas)
        return combined(vocabulary, specification, assumption, requirement, self.environment)

    @property
    def _assuming(self) -> str:
        return " under the assumption" if self._assumptions else ""

    def _refuse_empty(self, machine: Moore | Machine, ignore_empty: bool) -> None:
        env, can_fail = self.environment, _can_fail(machine, ignore_empty)
        is_alone = self.spec is None and not self._formulas
        if env is None:
            if not can_fail:
                raise InputError(f"nothing is asked{self._assuming}: no label could be wrong")
        elif not can_fail:
            raise InputError(
                f"{env.name}: there is nothing to prove{self._assuming}: whatever the actions, "
                "no run reaches a bad state or breaks a rule"
            )
        elif env.defines_bad and not env.bad and env.ends and is_alone:
            raise InputError(
                f"{env.name}: no bad state is in reach of any actions, but a run can end well in "
                f"{listing(env.ends)}. If only forbidden actions matter, define no bad state"
            )


def _extracted(
    claim: checker.Claim, assumption: Moore, identities: Sequence[str], ignore_empty: bool
) -> Moore | None:
    """What is asked where only an assumption is given. Of a refutation, just assumed words.

    A proof's own automaton must give each assumed word one label, and ignore the identities.
    """
    if claim.theorem.verdict == "refuted":
        if any(assumption.output_on(run.word.letters) != "1" for run in claim.runs):
            raise checker.Rejected("binding", "a word of the refutation is not assumed")
        return None
    own: Any = claim.specification
    if claim.has_circuit or not own.is_automaton:
        raise checker.Rejected("binding", "the proof has no automaton; give its specification")

    rows = tuple(tuple(row[letter] for letter in assumption.letters) for row in own.next)
    proved = Moore(assumption.letters, own.initial, rows, own.output)

    def is_open(allowed: Allowed, assumed: Allowed) -> Allowed:
        is_single = isinstance(allowed, str) and not (claim.labels is None and "?" in allowed)
        return "open" if assumed == "1" and not is_single else None

    if _can_fail(product(proved, assumption, is_open), ignore_empty):
        raise checker.Rejected("binding", "the proof leaves the label of an assumed word open")
    machine = product(proved, assumption, lambda x, y: x if y == "1" else None)
    try:
        return with_identities(machine, identities, "the proof's automaton")
    except InputError as error:
        raise checker.Rejected("binding", str(error)) from None


def _several(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _can_fail(machine: Moore | Machine, ignore_empty: bool) -> bool:
    """All of the machine's states are reachable."""
    if not ignore_empty and machine.output[machine.initial] is not None:
        return True
    return any(Machine.of(machine).live)


def _phrase(read: Specification, name: str) -> str:
    if isinstance(read, Written) and not isinstance(read, Rules):
        return f"the {read.name} {read.text}"
    return "the given automaton" if name == "assumption" else Path(name).name


def _described(environment: Environment) -> str:
    none_bad = "" if environment.bad else ", none of them bad"
    phrase = f"{Path(environment.name).name} ({len(environment.states):,} states{none_bad})"
    if environment.ends:
        phrase += f", where a run ends well in {listing(environment.ends)}"
    if environment.is_probabilistic:
        phrase += "; probabilities are read as possibilities"
    return phrase


def read_environment(source: EnvironmentSource) -> Environment:
    if isinstance(source, Environment):
        return source
    if isinstance(source, Mapping):
        return environment_from_document(dict(source), "environment")
    if not is_path(source):
        kind = type(source).__name__
        raise InputError(f"env: expected a path, a dictionary or an Environment, not {kind}")
    path = os.fspath(source)
    if isinstance(source, Prism) or path.lower().endswith(PRISM_SUFFIXES):
        return (source if isinstance(source, Prism) else Prism(path)).environment()
    if ".py:" in path or path.endswith(".py"):
        return _from_python(path)
    text = text_unless_network(path, "an environment")
    return environment_from_document(commented_json(text, path), path)


def _from_python(reference: str) -> Environment:
    """`FILE.py:NAME` is an environment, or a function that returns one."""
    from rncproof.interop.extras import made_by

    found = made_by(reference, "--env")
    if not isinstance(found, Environment):
        raise InputError(f"--env: {reference} is not a rncproof.Environment, and returns none")
    found.name = reference
    return found


def vocabulary_of(model: "Model") -> Vocabulary:
    return Vocabulary(model.letters, model.labels, 0 if model.labels else len(model.output.sources))


def trace_of(model: "Model", machine: Moore | Machine, word: Word) -> ErrorTrace | None:
    """The run on a word that refutes the machine; None if it has over `MAX_TRACE` letters."""

    import numpy as np

    from rncproof.network.margins import OutputMargins, replay
    from rncproof.network.runs import run_along

    if length(word) > MAX_TRACE:
        return None
    singles, vocabulary = list(steps(word)), vocabulary_of(model)
    states, labels = replay(model, singles)

    def tied(k: int) -> list[str]:
        count = len(vocabulary.labels)
        margins = measure().margins(np.tile(states[k], (count, 1)), np.arange(count))
        return list(compress(vocabulary.labels, margins > -_TIE))

    def trace(labels: Sequence[str | None]) -> ErrorTrace | None:
        answers = [
            [label] if label is not None else [] if vocabulary.bits else tied(k)
            for k, label in enumerate(labels)
        ]
        return failing_trace(Machine.of(machine), singles, answers, bool(vocabulary.bits))

    measure = cache(partial(OutputMargins, model, vocabulary.labels))
    # Floats are far quicker, and seldom take another path than the exact network.
    return trace(labels) or trace(run_along(model, word))
