"""Proofs in which each image lands after one letter."""
