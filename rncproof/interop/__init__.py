"""Trained networks from PyTorch, ONNX and Keras, as `docs/importing.md` describes them.

Each reader gives an `ImportedNetwork`, which `grounding` turns into a `Model`. Nothing here is
loaded for a JSON model but `options` and `formats`, which import no framework.
"""
