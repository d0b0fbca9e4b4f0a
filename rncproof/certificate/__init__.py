"""Certificates as typed values, for everyone but the checker."""
