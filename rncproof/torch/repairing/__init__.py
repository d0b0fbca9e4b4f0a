"""Retraining a network until it is proved."""
