"""Running a counterexample in the source itself, which rounds where the exact network does not."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from rncproof.interop.extras import summary
from rncproof.interop.grounding import Vocabulary
from rncproof.interop.network import FLOAT32_ROUNDOFF, ImportedNetwork, Runtime
from rncproof.network.model import Argmax, Bits, Model
from rncproof.words import Power, Word, length, steps

_LONGEST_WORD = 100_000


class NotReplayedError(Exception):
    """Says why not."""


@dataclass(frozen=True)
class Source:
    """A framework's own forward pass, with the letters and labels of the model made from it."""

    runtime: Runtime
    network: ImportedNetwork
    words: Vocabulary
    model: Model

    @property
    def name(self) -> str:
        is_float32 = self.network.roundoff == FLOAT32_ROUNDOFF
        return f"{self.runtime.name}, in {'float32' if is_float32 else 'its own precision'},"

    def label(self, word: Word) -> str | None:
        """The label that it gives to the word; None on a threshold or a tie."""
        if length(word) > _LONGEST_WORD:
            raise NotReplayedError(f"it has more than {_LONGEST_WORD:,} letters")
        letters = list(steps(word))
        if any(step.noise and any(step.noise) for step in letters):
            raise NotReplayedError("it adds noise to the state")
        first, last = ([*map(Power, x)] for x in (self.words.prefix, self.words.suffix))
        fed = self.words.fed([*first, *letters, *last], self.network)
        try:
            with self.runtime.restoring():
                outputs = self.runtime.forward(fed[None])[0]
        except Exception as error:
            # For example, a graph that was exported for one length.
            cause = f"{self.runtime.name} fails on a word of length {len(letters):,}"
            raise NotReplayedError(f"{cause} ({summary(error)})") from None
        return None if np.isnan(outputs).any() else self._read(outputs.tolist())

    def _read(self, outputs: list[float]) -> str | None:
        output = self.model.output
        if isinstance(output, Argmax):
            labels = list(output.units)
            if self.network.final == "argmax":
                return labels[int(outputs[0])]
            best = max(outputs)
            return labels[outputs.index(best)] if outputs.count(best) == 1 else None
        # The import cuts off a final sigmoid, which is 1/2 where its logit is 0.
        if self.model.readout != self.network.readout:
            outputs = [value - 0.5 for value in outputs]
        if isinstance(output, Bits):
            return None if 0 in outputs else "".join("01"[value > 0] for value in outputs)
        if outputs[0] in output.thresholds:
            return None
        return output.labels[bisect_left(output.thresholds, outputs[0])]
