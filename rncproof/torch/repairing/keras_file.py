"""The weights of a `.keras` archive or an `.h5` file."""

import io
import zipfile
from collections.abc import Sequence
from copy import copy

import h5py
import numpy as np
import torch
from torch import Tensor

from rncproof.interop.conversion import import_model
from rncproof.interop.keras_file import read_dataset
from rncproof.interop.options import ImportOptions
from rncproof.network.model import Model
from rncproof.torch.repairing.weights import Weights

_WEIGHTS = "model.weights.h5"


class KerasWeights(Weights):
    """Its float32 datasets, but for those of the optimiser."""

    widest = torch.float32

    def __init__(self, data: bytes, name: str, options: ImportOptions) -> None:
        self._name, self._options = name, options
        self._archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        self._datasets = data if self._archive is None else self._archive.read(_WEIGHTS)
        with h5py.File(io.BytesIO(self._datasets)) as file:
            paths: list[str] = []
            file.visit(paths.append)
            self._paths = [
                path
                for path in paths
                if getattr(file[path], "dtype", None) == np.float32
                and not path.startswith("optimizer")
            ]
            self.tensors = [torch.tensor(read_dataset(file[x]).values).float() for x in self._paths]

    def model(self, tensors: Sequence[Tensor]) -> Model:
        return import_model("keras", self.file(tensors), self._name, self._options)[0]

    def file(self, tensors: Sequence[Tensor]) -> bytes:
        with h5py.File(datasets := io.BytesIO(self._datasets), "r+") as file:
            for path, tensor in zip(self._paths, tensors, strict=True):
                file[path][...] = tensor.numpy()
        if self._archive is None:
            return datasets.getvalue()
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for member in self._archive.infolist():
                is_new = member.filename == _WEIGHTS
                content = datasets.getvalue() if is_new else self._archive.read(member)
                archive.writestr(copy(member), content)
        return buffer.getvalue()
