"""Writing a model for PyTorch and ONNX, and reading those files back."""
