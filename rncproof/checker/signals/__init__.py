"""Models with signals, circuits, and proofs that go neuron by neuron (section 12).

alphabet.py    the letters of a model with signals
circuit.py     reading a circuit, and the values of its wires
cone.py        running a circuit on words
ties.py        reading an invariant of the kind `wires`
fragments.py   the arithmetic of a few units
proof.py       the rules `start`, `step`, `output` and `float32`
comparison.py  the rule `binding`, where either side is a circuit
"""
