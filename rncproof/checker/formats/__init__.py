"""Reading JSON, models and automata (sections 1 to 3). Each is validated as it is read."""
