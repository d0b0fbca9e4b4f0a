"""Sharing time and cores between searches."""
