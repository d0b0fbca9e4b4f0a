"""Finite environments for a policy: from Python functions, from JSON, and from PRISM."""

import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from rncproof.automata.algebra import listing, reachable
from rncproof.automata.documents import checked_object
from rncproof.automata.files import text_unless_network
from rncproof.automata.letters import set_letter
from rncproof.automata.moore import shown
from rncproof.automata.tables import MAX_STATES, lookalikes, name_parts
from rncproof.errors import InputError, errors_in, missing_extra
from rncproof.exact import quoted

FORMAT = "rncproof-environment/1"
_END_NAMES = ("goal", "end", "done", "success", "finish", "finished", "terminal", "win", "won")
# Each of these may be one state, and a dictionary's keys may be states with the probability 0.
_NO_LISTS = (str, bytes, tuple, frozenset, Enum, Mapping)


class Environment:
    """The states that a policy can reach, found by calling these functions.

    In a state, the network reads the letter `observation(state)`, its label names one of `actions`,
    and the run goes on in any of the list `next(state, action)`. An empty list or None forbids the
    action. A run fails where `bad(state)`, and ends well where the observation is None.
    States are hashable values. States, letters and actions are known by their text.
    """

    def __init__(
        self,
        *,
        initial: Iterable[Any],
        actions: Iterable[Any],
        observation: Callable[[Any], object],
        next: Callable[[Any, Any], Iterable[Any] | None],
        bad: Callable[[Any], object] | None = None,
        name: str = "environment",
    ) -> None:
        self.name = name
        self.is_probabilistic, self.defines_bad = False, bad is not None
        self.bad: set[str] = set()
        self.observation: dict[str, str] = {}
        self.next: dict[str, dict[str, list[str]]] = {}
        values: dict[str, object] = {}
        moves: dict[str, object] = {}
        if isinstance(actions, Mapping) or not isinstance(actions, Iterable):
            raise InputError(f"{name}: actions: expected a list, not {type(actions).__name__}")
        for key, given in {"observation": observation, "next": next, "bad": bad}.items():
            if not callable(given) and (key != "bad" or self.defines_bad):
                raise InputError(f"{name}: {key}: expected a function, not {type(given).__name__}")
        for action in actions:
            if (label := _text(action)) in moves:
                raise InputError(f"{name}: two actions are both written {label}")
            moves[label] = action
        self.actions = sorted(moves)

        def successors(state: str) -> Iterator[str]:
            if bad is not None and bad(values[state]):
                self.bad.add(state)
            elif (letter := observation(values[state])) is not None:
                self.observation[state], self.next[state] = _text(letter), {}
                for label in self.actions:
                    found = next(values[state], moves[label])
                    if targets := _named(found, values, f"{name}: next({state}, {label})"):
                        self.next[state][label] = targets
                        yield from targets

        self.initial = _named(initial, values, f"{name}: initial")
        if not self.initial:
            raise InputError(f"{name}: there is no initial state")
        self.states = sorted(reachable(self.initial, successors))

    def __repr__(self) -> str:
        return f"<Environment: {len(self.states):,} states, {len(self.actions):,} actions>"

    @property
    def ends(self) -> list[str]:
        """The states in which a run ends well."""
        return [x for x in self.states if x not in self.bad and x not in self.observation]


def _named(states: Iterable[object] | None, known: dict[str, object], place: str) -> list[str]:
    """The sorted names of some states. New ones are added to those that are `known`."""
    if isinstance(states, _NO_LISTS) or not isinstance(states, Iterable | None):
        raise InputError(
            f"{place}: expected a list of states, not {shown(states)}; write one state as [state]"
        )
    names = set()
    for state in () if states is None else states:
        names.add(name := _text(state))
        if not isinstance(state, Hashable):
            raise InputError(f"{place}: the state {name} is not hashable")
        if known.setdefault(name, state) != state:
            raise InputError(f"{place}: two different states are both written {name}")
        if len(known) > MAX_STATES:
            raise InputError(f"{place}: too large: there are more than {MAX_STATES:,} states")
    return sorted(names)


def _text(value: object) -> str:
    """The same in every process, although the order of a set is not."""
    if isinstance(value, set | frozenset):
        return set_letter(map(_text, value))
    if isinstance(value, tuple):
        return "(" + ",".join(map(_text, value)) + ")"
    return (value.name or str(value)) if isinstance(value, Enum) else str(value)


def environment_from_document(document: object, source: str) -> Environment:
    with errors_in(source):
        keys = ("format", "initial", "bad", "observation", "next")
        fields = checked_object(document, "an environment", (FORMAT,), keys, ("end",))
        initial, bad, ends = (_names(fields.get(key, []), key) for key in ("initial", "bad", "end"))
        letters = {
            state: _name(letter, f"observation[{quoted(state)}]")
            for state, letter in _members(fields["observation"], "observation").items()
            if letter is not None
        }
        rows = {
            state: _row(row, f"next[{quoted(state)}]")
            for state, row in _members(fields["next"], "next").items()
        }
        for state in sorted(letters.keys() - rows.keys() - set(bad)):
            raise InputError(f"next: the state {quoted(state)} has an observation, but no actions")
        for state in sorted(rows.keys() - letters.keys() - set(bad) - set(ends)):
            raise InputError(
                f"observation: the state {quoted(state)} has actions, but no observation; "
                'if a run ends well there, list it under "end"'
            )
        for state in sorted(set(ends) & {*letters, *bad}):
            raise InputError(f"end: the state {quoted(state)} is bad or has an observation")
        declared = {*letters, *bad, *ends}
        for state in sorted(set(initial) - declared):
            raise InputError(f"initial: the state {quoted(state)} has no observation")
        successors = {state: set[str]().union(*row.values()) for state, row in rows.items()}
        _refuse_misspelt(initial, successors, declared, is_complete="end" in fields)
    return Environment(
        initial=initial,
        actions={action for row in rows.values() for action in row},
        observation=letters.get,
        next=lambda state, action: rows[state].get(action),
        bad=set(bad).__contains__ if bad else None,
        name=source,
    )


def _refuse_misspelt(
    initial: list[str], successors: dict[str, set[str]], declared: set[str], is_complete: bool
) -> None:
    """A run ends well in any other state, so a slip in a name would hide all that follows it.

    Nothing in the graph tells a slip from an end. Only a name such as `goal` does.
    """
    unreached = declared.difference(reachable(initial, lambda state: successors.get(state, ())))
    end_names = {x for x in _END_NAMES if not any(x in state.casefold() for state in unreached)}
    # Beside a declared `terminal 1`, `terminal 2` may have been forgotten.
    end_names -= {name_parts(state)[1] for state in declared}
    alike = lookalikes(sorted(declared))
    for state in sorted(set[str]().union(*successors.values()) - declared):
        if (meant := alike(state)) or is_complete or name_parts(state)[1] not in end_names:
            hint = f", and no run reaches {listing(sorted(unreached))}." if unreached else "."
            raise InputError(
                f"the state {quoted(state)} has no observation and is not bad"
                + (f"; did you mean {quoted(meant[0])}?" if meant else hint)
                + ' List the states in which a run ends well under "end"'
            )


def _members(value: object, place: str) -> Mapping[str, object]:
    if not isinstance(value, Mapping):
        raise InputError(f"{place}: expected an object, not {shown(value)}")
    members = {_name(key, place): member for key, member in value.items()}
    if len(members) < len(value):
        raise InputError(f"{place}: two keys are the same as text, like 1 and '1'")
    return members


def _row(value: object, place: str) -> dict[str, list[str]]:
    row = {}
    for action, targets in _members(value, place).items():
        row[action] = _names(targets, f"{place}[{quoted(action)}]")
        if not targets:
            raise InputError(
                f"{place}[{quoted(action)}]: there is no successor; leave the action out to "
                "forbid it, or lead it to a state without an observation to end the run"
            )
    return row


def _names(value: object, place: str) -> list[str]:
    if not isinstance(value, list):
        raise InputError(f"{place}: expected a list of states, not {shown(value)}")
    return [_name(member, place) for member in value]


def _name(value: object, place: str) -> str:
    """Python's `json` writes a number as a string only where it is a key."""
    if not isinstance(value, str) and type(value) is not int:
        raise InputError(f"{place}: a name is a string or an integer, not {shown(value)}")
    return str(value)


@dataclass(frozen=True)
class Prism:
    """A POMDP in the PRISM language, whose label `avoid` marks the bad states.

    `constants` gives those that the file leaves open, as in "N=4,slip=0.1".
    """

    path: str | os.PathLike[str]
    avoid: str = "bad"
    constants: str = ""

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def environment(self) -> Environment:
        """A transition is possible if its probability is not 0."""
        path = os.fspath(self)
        text = text_unless_network(path, "an environment")
        with errors_in(path):
            pomdp = self._pomdp(_with_one_observable(text))
        environment = Environment(
            initial=pomdp.settled(pomdp.initial),
            actions=pomdp.actions,
            observation=pomdp.letters.get,
            next=lambda state, action: pomdp.settled(pomdp.choices[state].get(action, ())),
            bad=pomdp.bad.__contains__,
            name=f"{path}, avoiding {quoted(self.avoid)}",
        )
        environment.is_probabilistic = True
        return environment

    def _pomdp(self, programs: list[str]) -> "_Pomdp":
        """Where an integer belongs, Storm drops the fraction of pow(2, -1) in silence."""

        def built(inverse: str) -> _Pomdp:
            return _Pomdp([self._built(text, inverse) for text in programs], self.avoid)

        pomdp = built("")
        if not re.search(_call_of("pow"), "".join(programs)):
            return pomdp
        with suppress(InputError):  # Its types fit unless a power stands where an integer belongs.
            return built("1.0*")
        with suppress(InputError):
            if vars(built("floor")) == vars(pomdp) == vars(built("ceil")):
                return pomdp
        raise InputError(
            "pow(a, b) is a fraction for some negative b, and a power stands where an integer "
            "belongs; write floor(pow(a, b)) in each such place"
        )

    def _built(self, text: str, inverse: str) -> Any:
        """In rationals, since a tiny probability could vanish in floats."""
        try:
            import stormpy
        except ImportError:
            raise missing_extra("reading PRISM", "stormpy", "prism") from None
        options = stormpy.BuilderOptions()
        options.set_build_all_labels()
        options.set_build_choice_labels()
        options.set_build_state_valuations()
        options.set_build_observation_valuations()
        options.set_exploration_checks()
        with _storm_errors(), tempfile.TemporaryDirectory() as folder:
            # Storm reads only a regular file, in ASCII, and builds each program only once.
            plain = Path(folder, "model.prism")
            plain.write_text(text, "ascii", "replace")
            self._program(stormpy, plain)  # Errors quote the text as it was written.
            plain.write_text(_as_prism_computes(text, inverse), "ascii", "replace")
            if _has_too_many_states(stormpy.developer, self._program(stormpy, plain)):
                raise InputError(f"too large: it has more than {MAX_STATES:,} states")
            program = self._program(stormpy, plain)
            return stormpy.build_model[stormpy.Rational](program, options=options)

    def _program(self, stormpy: Any, file: Path) -> Any:
        program = stormpy.parse_prism_program(file, simplify=False)
        if program.model_type.name != "POMDP":
            raise InputError(f"expected a pomdp, not {program.model_type.name.lower()}")
        labels = [label.name for label in program.labels]
        if self.avoid not in labels:
            raise InputError(
                f"there is no label {quoted(self.avoid)}; say with --avoid which "
                f"marks the bad states: {listing(labels) or 'it has none'}"
            )
        program, _ = stormpy.instantiate_constants(program, self.constants)
        if missing := [constant.name for constant in program.get_undefined_constants()]:
            raise InputError(
                f"give a value to {listing(missing)}, as in --constants {missing[0]}=4"
            )
        return program


def _with_one_observable(text: str) -> list[str]:
    """A program for each `observable "name" = …`, as Storm gives all the value of the first."""
    text = re.sub(r'(?s)("[^"\n]*")|//[^\r\n]*|/\*.*?\*/', lambda x: x[1] or _blank(x[0]), text)
    pattern = re.compile(r'\bobservable\s*"([^"]*)"[^;]*;')
    for name, times in Counter(pattern.findall(text)).items():
        if times > 1:
            raise InputError(f"the observable {quoted(name)} is defined more than once")
    none = pattern.sub(lambda x: _blank(x[0]), text)
    return [none[: x.start()] + x[0] + none[x.end() :] for x in pattern.finditer(text)] or [text]


def _as_prism_computes(text: str, inverse: str) -> str:
    """To Storm, x/2 is an integer, mod(-2, 2) is 2, and pow(-x, 2) is negative.

    `inverse` is applied to each power with a negative exponent.
    """
    for sign, function in ("%", "mod"), ("^", "pow"):
        if sign in text:
            raise InputError(
                f"Storm computes a {sign} b wrongly for some negative a; write {function}(a, b)"
            )
    text = _with_calls(text, "mod", "mod(mod({a}, {b}), {b})")
    # This is a, in a form that Storm cannot simplify to one that starts with a minus.
    power = "pow(min({a}, max({a}, {b})), {b})"
    text = _with_calls(text, "pow", f"(({{b}}) < 0 ? {inverse}({power}) : {power})")
    return re.sub(r"/(?!\s*\{)", "*1.0/", text)


def _call_of(function: str) -> str:
    return rf"\b(?:{function}\s*\(|func\s*\(\s*{function}\s*,)"


def _with_calls(text: str, function: str, template: str) -> str:
    """Each call of the function on `a` and `b` becomes the template. Storm has parsed the text."""
    for call in reversed(list(re.finditer(_call_of(function), text))):
        depth, comma, end = 0, call.end(), call.end()
        while depth >= 0:
            comma = end if (text[end], depth) == (",", 0) else comma
            depth += (text[end] == "(") - (text[end] == ")")
            end += 1
        written = template.format(a=text[call.end() : comma], b=text[comma + 1 : end - 1])
        text = text[: call.start()] + written + text[end:]
    return text


def _blank(text: str) -> str:
    """Errors keep their line and column."""
    return re.sub(r"\S", " ", text)


def _has_too_many_states(storm: Any, program: Any) -> bool:
    """Only Storm's builder in floats can stop early."""
    limits = storm.ExplicitModelBuilderOptions[float]()
    limits.exploration_state_limit = MAX_STATES + 1
    described, options = storm.SymbolicModelDescription(program), storm.BuilderOptions()
    builder = storm.make_explicit_model_builder[float](described, options, None, limits)
    return bool(builder.build().nr_states > MAX_STATES)


@contextmanager
def _storm_errors() -> Iterator[None]:
    """Storm prints the cause of an error on standard output, and leaves it out of the exception."""
    with tempfile.TemporaryFile("w+", errors="replace") as log, os.fdopen(os.dup(1)) as stdout:
        os.dup2(log.fileno(), 1)
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            log.seek(0)
            # Its later errors follow from the first, and the file that it names is our copy.
            cause = log.read().partition("): ")[2].partition("\nERROR (")[0] or str(error)
            cause = re.sub(r" in .*model\.prism", "", cause).replace("*1.0/", "/")
            if re.search("<integer expression>|type 'rational'", cause):
                cause += " If a division should give an integer there, write floor(a/b)."
            raise InputError(" ".join(cause.split())) from None
        finally:
            os.dup2(stdout.fileno(), 1)


class _Pomdp:
    """Models of Storm that differ only in what is observed, by the names of their states.

    A command without a name has the action "".
    """

    def __init__(self, models: list[Any], avoid: str) -> None:
        observed: dict[str, dict[str, Any]] = {}
        for model in models:
            names = [_as_set(_values(model.state_valuations, q)) for q in range(model.nr_states)]
            for q, name in enumerate(names):
                values = _values(model.observation_valuations, model.get_observation(q))
                observed.setdefault(name, {}).update(values)
        self.initial = [names[q] for q in model.initial_states]
        self.bad = {names[state.id] for state in model.states if avoid in state.labels}
        self.choices: dict[str, dict[str, set[str]]] = {name: {} for name in names}
        for state in model.states:
            for choice in () if names[state.id] in self.bad else state.actions:
                targets = {names[entry.column] for entry in choice.transitions if entry.value != 0}
                action = "".join(choice.labels)
                self.choices[names[state.id]].setdefault(action, set()).update(targets)

        # A goal often loops on an action of its own, such as `done`. A run ends there.
        self.actions = {
            action
            for state, row in self.choices.items()
            if any(targets != {state} for targets in row.values())
            for action in row.keys() - {""}
        }
        self.letters = {}
        for state, values in observed.items():
            if self.actions.isdisjoint(self.choices[state]):
                continue
            if "" in self.choices[state]:
                raise InputError(
                    f"in the state {state} some commands have an action and some have "
                    "none, so it is unclear whether the policy moves"
                )
            is_number = [type(value) for value in values.values()] == [int]
            self.letters[state] = str(*values.values()) if is_number else _as_set(values)

    def settled(self, states: Collection[str]) -> list[str]:
        """Where the run is once the environment has made its own moves, the unnamed commands."""
        reached = reachable(states, lambda state: self.choices[state].get("", ()))
        # If those go round for ever, the run has ended.
        return [x for x in reached if self.choices[x].get("", {x}) == {x}] or list(states)


def _values(valuations: Any, index: int) -> dict[str, Any]:
    return json.loads(str(valuations.to_json(index))) or {}


def _as_set(values: dict[str, Any]) -> str:
    """Such as `{open,x=2}`."""
    return set_letter(
        name if value is True else f"{name}={value}"
        for name, value in values.items()
        if value is not False
    )
