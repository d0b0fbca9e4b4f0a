"""The search for proofs with carried steps, which dense networks need."""
