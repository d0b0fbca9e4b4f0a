"""Proofs up to a length, and ever shorter counterexamples to meet them."""
