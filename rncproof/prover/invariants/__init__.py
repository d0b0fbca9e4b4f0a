"""The searches for an invariant: boxes of states that every letter keeps closed."""
