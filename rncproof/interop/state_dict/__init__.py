"""Saved tensors, which hold the weights but not the forward pass."""
