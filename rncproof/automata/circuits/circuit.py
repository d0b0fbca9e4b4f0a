from rncproof.automata.circuit import *  # noqa: F403
