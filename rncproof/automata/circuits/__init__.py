"""Specifications as circuits of gates and latches: `docs/certificate.md`, section 12."""
