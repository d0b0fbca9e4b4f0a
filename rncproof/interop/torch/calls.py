"""One way of calling a module on a word: all at once, or a letter and a state at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rncproof.interop.network import Array
from rncproof.interop.torch.arguments import Arguments, is_padding_mask
from rncproof.interop.torch.start_states import StartState
from rncproof.interop.tracing.program import Feed

# The part of a step's result that is the next state: an item, some items, or None for all of it.
StatePart = int | slice | None


class MaskForm(NamedTuple):
    dtype: torch.dtype
    # Whether it ends in an axis of size 1, to be broadcast over the inputs.
    is_column: bool


@dataclass(frozen=True)
class Call:
    module: nn.Module
    arguments: Arguments
    real_type: torch.dtype
    default_type: torch.dtype
    mask: MaskForm
    start: StartState
    stepwise: bool = False
    state_part: StatePart = None

    def tensor(self, feed: Feed, word: Array) -> Tensor:
        return torch.tensor(word, dtype=torch.int64 if feed.width is None else self.real_type)

    def outputs(self, feed: Feed, word: Tensor) -> dict[str, Tensor]:
        state = self.start.make(feed.batch)
        if not self.stepwise:
            return dict(named(self.once(feed, word, state)))
        for letter in word.unbind(feed.axes.index("t")):
            result = self.once(feed, letter, state)
            state = self.next_state(result)
        return dict(named(result))

    def once(self, feed: Feed, given: Tensor, state: Sequence[Any]) -> Any:
        """`given` is the word, or one letter."""
        beside = dict(zip(self.arguments.states, state, strict=False))
        for name in self.arguments.lengths:
            beside[name] = torch.full((feed.batch,), given.shape[feed.axes.index("t")])
        for name in self.arguments.masks:
            shape = given.shape[:-1] if "f" in feed.axes else given.shape
            mask = torch.full(shape, not is_padding_mask(name), dtype=self.mask.dtype)
            beside[name] = mask[..., None] if self.mask.is_column else mask
        return self.module(given, **beside)

    def next_state(self, result: Any) -> Sequence[Any]:
        part = result if self.state_part is None else result[self.state_part]
        return [part] if len(self.arguments.states) == 1 else list(part)

    def notes(self) -> list[str]:
        arguments, states = self.arguments, " and ".join(self.arguments.states)
        facts = [f"{name} is the word's length" for name in arguments.lengths]
        facts += [f"{x} is {int(not is_padding_mask(x))} at every letter" for x in arguments.masks]
        if states and not self.stepwise and (arguments.needs_state or self.start.make(1)):
            facts += [f"{name} is {self.start.text}" for name in arguments.states]
        said = "".join(f"; its argument {fact}" for fact in facts)
        notes = [f"The module is in evaluation mode{said}."]
        if self.stepwise:
            notes.append(
                f"It takes one letter at a time, with {states}: at first {self.start.text}, "
                f"and then {_written(self.state_part)} of the call before."
            )
        return notes


def named(result: object, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """The tensors in a result, by their keys or positions."""
    if isinstance(result, Tensor):
        yield name or "0", result
    elif isinstance(result, tuple | list):
        yield from named(dict(enumerate(result)), name)
    elif isinstance(result, Mapping):
        for key, item in result.items():
            yield from named(item, f"{name}.{key}" if name else str(key))


def _written(part: StatePart) -> str:
    if isinstance(part, slice):
        return f"result[{part.start or ''}:{part.stop or ''}]"
    return "the result" if part is None else f"result[{part}]"
