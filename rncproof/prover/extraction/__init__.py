"""Finding a network's automaton when there is no specification."""
