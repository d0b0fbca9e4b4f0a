"""Proofs with carried steps: affine forms in a compiled kernel, and the search that uses them."""
