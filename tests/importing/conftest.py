import sys

import pytest


@pytest.fixture
def short_comparisons(monkeypatch, request):
    """For tests that are not about lengths, where the longest words would take most of the time."""
    monkeypatch.setattr("rncproof.interop.comparison._BATCHES", ((1, 1), (2, 3), (2, 13)))
    monkeypatch.setattr("rncproof.interop.comparison._COPIES", 20)
    # The lengths of an ONNX graph are followed from all its traces.
    if "onnx" not in request.module.__name__:
        monkeypatch.setattr("rncproof.interop.tracing.source._OTHER_LENGTHS", (1,))
    if "torch" in sys.modules:
        monkeypatch.setattr("rncproof.interop.torch.lengths._LONG", 12)
