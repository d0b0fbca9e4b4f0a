"""Train networks from stock PyTorch layers, into a folder that `decide.py` reads.

    python benchmarks/train_stock.py -o DIR --seed 100

Each is an embedding of 8 numbers, one `nn.GRU`, `nn.LSTM` or `nn.RNN`, and a linear head. The
batches and the random test are those of `train.py`, but the optimiser is AdamW at the rate 0.005,
and there is no noise. The tasks are the corpus's.
"""

import argparse
import csv
import itertools
import shutil
import time
from pathlib import Path

import torch
from networks import CORPUS
from safetensors.torch import save_file
from torch import Tensor, nn
from train import fit, labels_of, passes_random_test

import rncproof

CELLS = {"gru": nn.GRU, "lstm": nn.LSTM, "rnn": nn.RNN}
TASKS = "count3", "once", "parity", "since", "subsequence", "suffix", "tomita4", "tomita7"
SIZES = 16, 32, 64
NETWORKS_PER_TASK = 4


class Stock(nn.Module):
    def __init__(self, spec: rncproof.Moore, cell: str, units: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(len(spec.letters), 8)
        self.rnn = CELLS[cell](8, units)
        self.head = nn.Linear(units, len(labels_of(spec)))

    def forward(self, words: Tensor) -> Tensor:
        return self.head(self.rnn(self.embed(words))[0])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder")
    parser.add_argument("--seed", type=int, default=0, help="that of the first network")
    parser.add_argument("--steps", type=int, default=1000, help="default: %(default)s")
    arguments = parser.parse_args()
    folder = arguments.output
    shutil.copytree(CORPUS / "specs", folder / "specs", dirs_exist_ok=True)
    torch.set_num_threads(1)

    # The cycles have coprime lengths, so each cell comes in each size.
    cells, sizes = itertools.cycle(["gru", "lstm", "gru", "lstm", "rnn"]), itertools.cycle(SIZES)
    plan = zip(sorted(TASKS * NETWORKS_PER_TASK), cells, sizes, strict=False)
    rows = [("file", "spec", "letters", "labels", "verdict")]
    for seed, (task, cell, units) in enumerate(plan, arguments.seed):
        name, start = f"{task}-{cell}{units}-{seed}.safetensors", time.process_time()
        spec = rncproof.load_specification(folder / "specs" / f"{task}.dot")
        torch.manual_seed(seed)
        network = Stock(spec, cell, units)
        fit(spec, network, torch.optim.AdamW(network.parameters(), lr=0.005), arguments.steps)
        if is_kept := passes_random_test(spec, network):
            save_file(network.state_dict(), folder / name)
            names = " ".join(spec.letters), " ".join(labels_of(spec))
            rows.append((name, f"{task}.dot", *names, "open"))
        verdict = "kept" if is_kept else "failed the test"
        print(f"{name}\t{verdict}\t{time.process_time() - start:.1f} s of CPU", flush=True)
    with (folder / "expected.tsv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
