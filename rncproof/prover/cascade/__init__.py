"""The cascade of three-state semiautomata of an RNC₊ with an identity letter."""
