"""The weights of an ONNX file."""

from collections.abc import Sequence

import onnx
import torch
from onnx import TensorProto, numpy_helper
from torch import Tensor

from rncproof.errors import InputError
from rncproof.interop.conversion import import_model
from rncproof.interop.options import ImportOptions
from rncproof.network.model import Model
from rncproof.torch.repairing.weights import Weights


class OnnxWeights(Weights):
    """Its float32 initialisers. One with a single number is a constant, such as the 1 in 1 − z."""

    widest = torch.float32

    def __init__(self, data: bytes, name: str, options: ImportOptions) -> None:
        self._name, self._options = name, options
        self._file = onnx.load_model_from_string(data)
        stored = self._file.graph.initializer
        if any(tensor.data_location == TensorProto.EXTERNAL for tensor in stored):
            raise InputError(
                f"{name}: keeps its weights in another file, and repair writes only one; "
                "export it with external_data=False"
            )
        floats = (x for x in stored if x.data_type == TensorProto.FLOAT)
        self._stored = [x for x in floats if list(x.dims) not in ([], [1])]
        self.tensors = [torch.tensor(numpy_helper.to_array(x)) for x in self._stored]

    def model(self, tensors: Sequence[Tensor]) -> Model:
        return import_model("onnx", self.file(tensors), self._name, self._options)[0]

    def file(self, tensors: Sequence[Tensor]) -> bytes:
        for stored, tensor in zip(self._stored, tensors, strict=True):
            stored.ClearField("float_data")
            stored.raw_data = numpy_helper.from_array(tensor.numpy()).raw_data
        return bytes(self._file.SerializeToString())
