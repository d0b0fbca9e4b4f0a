"""Proofs and refutations against a circuit, which list no letters."""
