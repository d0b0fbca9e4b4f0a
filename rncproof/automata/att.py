"""Acceptors in AT&T text, as OpenFst, foma and HFST print them.

The format is a table: `source target letter [letter] [weight]` or `state [weight]` on each line.
"""

import re
from dataclasses import dataclass, field

from rncproof.automata.letters import SILENT
from rncproof.automata.moore import Moore
from rncproof.automata.tables import from_partial
from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.time_limit import check_time

_COMMENT = ("#", "//")
_SILENT = SILENT | {"<epsilon>", "@0@", "@_EPSILON_SYMBOL_@"}
_ESCAPED = {"@_SPACE_@": " ", "@_TAB_@": "\t"}
_SPECIAL = re.compile(r"@_(?:IDENTITY|UNKNOWN)_SYMBOL_@|@[PNRDCU]\..+@")
_STATE = re.compile(r"[0-9]{1,18}")
_ZERO = re.compile(r"[-+]?(?:0+\.?0*|\.0+)(?:[eE][-+]?[0-9]+)?")
_INFINITY = {"Infinity", "inf"}


def parse_att(text: str, source: str) -> Moore:
    table = _Table()
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        check_time()
        try:
            table.add(_columns(line), number)
        except InputError as error:
            raise InputError(f"{source}: line {number}: {error}") from None
    try:
        table.finish()
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    outputs = {state: "1" if table.accepts.get(state) else "0" for state in table.rows}
    letters = sorted(set(table.letters.values()))
    return from_partial(letters, next(iter(table.rows)), table.rows, outputs, source)


def _columns(line: str) -> list[str]:
    """The columns before any comment. Where a letter belongs, `#` is a letter."""
    columns = line.split("\t")
    # Only a repeated column shows that its spaces are part of a letter.
    if not (
        len(columns) in (4, 5)
        and columns[2] == columns[3] != ""
        and columns[0].isdigit()
        and columns[1].isdigit()
    ):
        columns = line.split()
    if "#" in line or "//" in line:
        for i, column in enumerate(columns):
            is_letter = i == 2 or (i == 3 and (column == columns[2] or len(columns) == 4))
            if column.strip().startswith(_COMMENT) and not is_letter:
                return columns[:i]
    return columns


@dataclass
class _Table:
    """`rows` begins with the start. `states` and `letters` remember the columns already read."""

    rows: dict[int, dict[str, int]] = field(default_factory=dict)
    accepts: dict[int, bool] = field(default_factory=dict)
    states: dict[str, int] = field(default_factory=dict)
    letters: dict[str, str] = field(default_factory=dict)
    # The first line of each form that is ambiguous beside another.
    forms: dict[str, int] = field(default_factory=dict)

    def add(self, columns: list[str], line: int) -> None:
        if len(columns) > 2:
            self._arc(columns, line)
        elif columns:
            self._final(columns, line)

    def finish(self) -> None:
        if not self.letters:
            raise InputError("there is no arc, so the automaton has no letters")
        if "final" in self.forms and "final 0" in self.forms:
            raise InputError(
                f"line {self.forms['final 0']}: this is an arc without its letter, or an accepting "
                f"state with a weight, which the one on line {self.forms['final']} does not have"
            )
        if "repeated" in self.forms and "weighted" in self.forms:
            raise InputError(
                f"line {self.forms['weighted']}: the fourth column is 0, but on line "
                f"{self.forms['repeated']} it repeats the letter; this is a transducer"
            )

    def _arc(self, columns: list[str], line: int) -> None:
        tail, head = self._state(columns[0]), self._state(columns[1])
        if not self.letters and tail != (start := next(iter(self.rows))):
            raise InputError(
                f"the start is unclear: the file begins with state {start}, but this first arc "
                f"leaves state {tail}; put an arc of the start first"
            )
        if len(columns) > 5:
            raise InputError(f"an arc has at most 5 columns, not {len(columns)}")
        if len(columns) > 3:
            self._check_extra(columns, line)
        letter = self.letters.get(columns[2]) or self._letter(columns[2])
        if (other := self.rows[tail].setdefault(letter, head)) != head:
            raise InputError(
                f"the automaton is nondeterministic: the letter {quoted(letter)} "
                f"leads from state {tail} to both {other} and {head}"
            )

    def _check_extra(self, columns: list[str], line: int) -> None:
        letter, fourth, *weight = columns[2:]
        if fourth == letter:
            # `0 0` is a repeated letter as much as a letter and its weight.
            if letter != "0":
                self.forms.setdefault("repeated", line)
        elif not weight and _ZERO.fullmatch(fourth):
            self.forms.setdefault("weighted", line)
        else:
            raise InputError(
                f"the letter {quoted(letter)} has the output or weight {quoted(fourth)}, but only "
                "unweighted acceptors are read from AT&T text; write a Mealy machine in DOT"
            )
        if weight and weight[0].strip() and not _ZERO.fullmatch(weight[0].strip()):
            raise InputError(f"the arc has the weight {quoted(weight[0])}, and only 0 is allowed")

    def _final(self, columns: list[str], line: int) -> None:
        state, weight = self._state(columns[0]), "".join(columns[1:])
        accepts = weight not in _INFINITY
        if weight and accepts and not _ZERO.fullmatch(weight):
            raise InputError(
                f"two columns are an accepting state and its weight, which must be 0, not "
                f"{quoted(weight)}; an arc needs a letter, and each accepting state its own line"
            )
        if weight in ("", "0"):
            self.forms.setdefault(f"final {weight}".strip(), line)
        if self.accepts.setdefault(state, accepts) != accepts:
            raise InputError(f"state {state} is listed both as accepting and as rejecting")

    def _state(self, column: str) -> int:
        if column not in self.states:
            if column == "--":
                raise InputError("a second automaton begins here; a file must hold only one")
            if not _STATE.fullmatch(column):
                raise InputError(
                    f"expected the number of a state, not {quoted(column)}; "
                    "a line is `source target letter` or `state`, with tabs or spaces between"
                )
            self.states[column] = int(column)
            self.rows.setdefault(int(column), {})
        return self.states[column]

    def _letter(self, column: str) -> str:
        name = column.strip() or column
        if name in _SILENT:
            raise InputError(
                f"{quoted(name)} marks a silent move; the automaton must be deterministic"
            )
        if _SPECIAL.fullmatch(name):
            raise InputError(
                f"{quoted(name)} is a wildcard or a flag; give each letter its own arc"
            )
        self.letters[column] = _ESCAPED.get(name, name)
        return self.letters[column]
