"""Keeping a network's outputs near the original's, on sample words where that is right."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss
from torch.nn.utils.rnn import pad_sequence

from rncproof.network.model import Argmax
from rncproof.torch.repairing.network import Network, WiredModel
from rncproof.torch.repairing.places import Places

SAMPLE_LENGTH = 12
_WORDS, _BATCH, _MEASURED = 2048, 96, 256
# A step of training reads this many more letters of its batch, and its gradient goes no further
# back. That costs a fraction of whole words, and a provable network soon forgets the details.
_WINDOW = 3
# A change that is smaller than this share of an output's size counts by its square.
_NEGLIGIBLE = 0.02
# The name of the output that the claim is about.
MAIN = "output"


class Samples:
    """Words, a row for each position, and the place after each prefix. −1 stands for none."""

    def __init__(
        self,
        places: Places,
        letters: int,
        data: Sequence[Sequence[int]],
        length: int,
        generator: torch.Generator,
    ) -> None:
        # The last row is that of −1, for words that ask nothing any more.
        table = torch.full((len(places.beliefs) + 1, letters), -1)
        table[places.sources, places.letters] = places.targets
        if data:
            self.words = pad_sequence([torch.tensor(word) for word in data], padding_value=-1)
        else:
            self.words = torch.randint(letters, (length, _WORDS), generator=generator)
        self.places, place = torch.empty_like(self.words), torch.zeros_like(self.words[0])
        for position, row in enumerate(self.words):
            if not data:  # Every other word takes only letters that the machine offers.
                odds = (table[place[::2]] >= 0) + 1e-9
                row[::2] = torch.multinomial(odds, 1, generator=generator)[:, 0]
            self.places[position] = place = table[place, row].where(row >= 0, -1)


class Fidelity:
    """`heads` has a model for each output of the source, by name."""

    def __init__(
        self,
        heads: Mapping[str, WiredModel],
        original: Tensor,
        places: Places,
        samples: Samples,
        generator: torch.Generator,
    ) -> None:
        self._heads, self._places, self._samples = heads, places, samples
        self._letters, self._generator = samples.words.clamp(min=0), generator
        with torch.no_grad():
            networks = self.networks(original)
            self._targets = {x: _outputs(networks[x], self._letters) for x in heads}
        margins = self._margins(self._targets[MAIN], samples.places)
        self._is_right = (margins > 0).all(-1) & (samples.words >= 0)
        # Of the sample prefixes, the share on which the original is right.
        self.accuracy = float(self._is_right.sum() / (samples.words >= 0).sum())
        self._sizes = {
            name: float(self._compared(name, x)[self._is_right].abs().mean().nan_to_num()) or 1.0
            for name, x in self._targets.items()
        }
        self._windows = self._endless_windows()
        self._states: dict[str, Tensor] = {}

    def networks(self, entries: Tensor, noise: float = 0.0) -> dict[str, Network]:
        return {name: Network(wired, entries, noise) for name, wired in self._heads.items()}

    def losses(self, networks: Mapping[str, Network]) -> tuple[Tensor, Tensor]:
        """On the next window: the change of the outputs, and the shortfall of the labels."""
        rows, chosen = next(self._windows)
        is_right, changes, outputs = self._is_right[rows, chosen], [], {}
        for name, network in networks.items():
            states = [self._states[name] if rows.start else network.start(len(chosen))]
            for letters in self._letters[rows, chosen]:
                states.append(network.step(states[-1], letters))
            self._states[name] = states[-1].detach()
            outputs[name] = network.outputs(torch.cat(states[1:])).reshape(*is_right.shape, -1)
            gap = self._gap(name, outputs[name], self._targets[name][rows, chosen])
            gap = gap * is_right[..., None]
            changes.append(smooth_l1_loss(gap, torch.zeros_like(gap), beta=_NEGLIGIBLE))
        # This norm presses hardest on the output that has changed most.
        change = len(changes) * torch.stack(changes).norm(3)
        margins = self._margins(outputs[MAIN], self._samples.places[rows, chosen])
        return change, (1 - margins).relu().sum(-1).mean()

    @torch.no_grad()
    def changes(self, entries: Tensor) -> dict[str, float]:
        """The mean change of each output, over the original's mean size."""
        changes, is_right = {}, self._is_right[:, :_MEASURED]
        for name, network in self.networks(entries).items():
            outputs = _outputs(network, self._letters[:, :_MEASURED])
            gap = self._gap(name, outputs, self._targets[name][:, :_MEASURED])
            changes[name] = float(gap[is_right].abs().mean().nan_to_num())
        return changes

    def _gap(self, name: str, outputs: Tensor, targets: Tensor) -> Tensor:
        return self._compared(name, outputs - targets) / self._sizes[name]

    def _compared(self, name: str, outputs: Tensor) -> Tensor:
        """Adding one number to all logits changes neither a label nor a probability."""
        is_logits = name == MAIN and isinstance(self._heads[name].model.output, Argmax)
        return outputs - outputs.mean(-1, keepdim=True) if is_logits else outputs

    def _margins(self, outputs: Tensor, places: Tensor) -> Tensor:
        boxes = outputs.flatten(0, 1).expand(2, -1, -1)
        margins = self._places.margins(boxes, places.flatten()).view(*places.shape, -1)
        return margins.where(places[..., None] >= 0, torch.inf)

    def _endless_windows(self) -> Iterator[tuple[slice, Tensor]]:
        while True:
            chosen = torch.randint(self._letters.shape[1], (_BATCH,), generator=self._generator)
            longest = int((self._samples.words[:, chosen] >= 0).sum(0).max())
            yield from ((slice(x, x + _WINDOW), chosen) for x in range(0, longest, _WINDOW))


def _outputs(network: Network, words: Tensor) -> Tensor:
    """After each letter of each word."""
    outputs, points = [], network.start(words.shape[1])
    for letters in words:
        points = network.step(points, letters)
        outputs.append(network.outputs(points))
    return torch.stack(outputs)
