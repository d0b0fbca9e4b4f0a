"""Proofs with plain boxes."""
