import sys

import pytest


@pytest.fixture
def short_comparisons(monkeypatch):
    """For tests that are not about lengths, where the longest words would take most of the time."""
    monkeypatch.setattr("rncproof.interop.comparison._BATCHES", ((1, 1), (2, 3), (2, 13)))
    monkeypatch.setattr("rncproof.interop.comparison._COPIES", 20)
    monkeypatch.setattr("rncproof.interop.tracing.source._OTHER_LENGTHS", (1,))
    if "torch" in sys.modules:
        monkeypatch.setattr("rncproof.interop.torch.lengths._LONG", 12)
